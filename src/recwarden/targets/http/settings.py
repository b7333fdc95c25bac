"""What a TOML file with `kind = "http"` may say."""

import re
from typing import Any

from pydantic import Field, field_validator
from yarl import URL

from recwarden.settings import Settings
from recwarden.targets.http.secrets import VARIABLE, refuse_written_secrets
from recwarden.wire.base import MAX_BATCH

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OWN_HEADERS = "user-agent", "content-length", "transfer-encoding"


class HttpSettings(Settings):
    url: str
    preset: str = "json"
    format: dict[str, Any] = Field(default_factory=dict)
    headers: dict[str, str] = Field(default_factory=dict)
    batch_size: int = Field(32, ge=1, le=MAX_BATCH)
    concurrency: int = Field(4, ge=1, le=256)
    calls_per_second: float = Field(100, ge=0.001)
    timeout_seconds: float = Field(30, gt=0)
    backoff_seconds: float = Field(0.25, gt=0)
    """The wait after a request's first failure. It doubles with each further one."""
    patience_seconds: float = Field(120, ge=0, le=7 * 86_400)
    """How long the server may go without answering before the audit stops."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, text: str) -> str:
        if VARIABLE.search(text.partition("?")[0]):
            raise ValueError("variables may stand only in the query, so that a resumed run meets the same server")
        try:
            url = URL(text)
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError("give an address such as http://127.0.0.1:8080/recommend")
        if url.user or url.password:
            raise ValueError('leave credentials out, and set Authorization = "Basic ${NAME}" under [headers]')
        refuse_written_secrets(url.query)
        return text

    @field_validator("headers")
    @classmethod
    def _check_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not _HEADER_NAME.fullmatch(name) or not value.isprintable():
                raise ValueError(f"the header {name!r} holds a character that HTTP does not allow")
            if name.lower() in _OWN_HEADERS:
                raise ValueError(f"recwarden sets {name} itself")
        refuse_written_secrets(headers)
        return headers
