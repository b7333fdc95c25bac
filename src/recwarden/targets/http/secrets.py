"""Secrets come from the environment as `${NAME}`, and are struck from whatever the server says."""

import json
import os
import re
from collections.abc import Mapping
from urllib.parse import quote, quote_plus

from recwarden.errors import RecwardenError

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")

_SECRET_NAME = re.compile(r"(authorization|auth|key|token|secret|password|cookie)$", re.IGNORECASE)


def refuse_written_secrets(fields: Mapping[str, str]) -> None:
    for name, value in fields.items():
        if _SECRET_NAME.search(name) and not VARIABLE.search(value):
            raise ValueError(f"keep the value of {name} in an environment variable, and write ${{NAME}} in its place")


class Secrets:
    """Remembers each value that it fills in."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._names)

    def fill(self, template: str) -> str:
        return VARIABLE.sub(lambda match: self._look_up(match[1]), template)

    def strike(self, text: str) -> str:
        """`text` with each secret back as its `${NAME}`."""
        for spelling in sorted(self._names, key=len, reverse=True):
            text = text.replace(spelling, f"${{{self._names[spelling]}}}")
        return text

    def _look_up(self, name: str) -> str:
        value = os.environ.get(name, "").strip()
        if not value:
            raise RecwardenError(f"the target needs the environment variable {name}, which is not set")
        if not value.isprintable():
            raise RecwardenError(f"the environment variable {name} holds a line break or a control character")
        # A server may echo a secret as it stood in the address or as JSON, or without its "Bearer".
        for secret in (value, value.split()[-1]):
            spellings = secret, quote(secret, safe=""), quote_plus(secret), quote_plus(secret, safe="/?:@!$'()*,")
            self._names.update(dict.fromkeys((*spellings, json.dumps(secret)[1:-1]), name))
        return value
