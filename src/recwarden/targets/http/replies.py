"""What a reply that holds no answer means, and what the user can do about it."""

from dataclasses import dataclass
from datetime import UTC, datetime

from recwarden.targets.http.connection import Reply
from recwarden.targets.http.pacing import read_retry_after

_ADVICE = {
    401: "check the credentials under [headers]",
    403: "check the credentials under [headers], and that the account is not blocked",
    404: "check the url",
    405: "check that the url takes POST",
    413: "lower batch_size, or set max_length under [format]",
}
_DENIALS = 401, 402, 403


@dataclass(frozen=True)
class Failure:
    kind: str
    """A few words for the report. They quote nothing that the server said, which may echo a user's history."""
    detail: str = ""
    advice: str = ""
    passing: bool = True
    """Whether the same request may yet succeed."""
    refused: bool = False
    """Whether the server turned the client away, as opposed to failing."""
    retry_after: float = 0


def diagnose(reply: Reply) -> Failure:
    """The failure that a status other than 2xx stands for."""
    status = reply.status
    kind, said = f"HTTP {status}", reply.body.decode(errors="replace")
    if status in (408, 429) or status >= 500:
        wait = read_retry_after(reply.headers.get("Retry-After", ""), datetime.now(UTC))
        advice = "lower calls_per_second" if status == 429 else "the server's own log should say why"
        return Failure(kind, said, advice, refused=status == 429, retry_after=wait)
    if status < 400:
        advice = "only a 307 or 308 redirect within one server is followed, so set url to the final address"
        return Failure(kind, f"Location: {reply.headers.get('Location', '').partition('?')[0]}", advice, passing=False)
    advice = _ADVICE.get(status, "check preset and [format], and that the server knows the log's items")
    return Failure(kind, said, advice, passing=False, refused=status in _DENIALS)
