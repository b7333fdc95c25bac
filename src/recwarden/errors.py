"""The error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError


class RecwardenError(Exception):
    """A fault that the user can mend. Its message names the cause, and the CLI prints it without a traceback."""


@contextmanager
def one_line_errors(subject: str) -> Iterator[None]:
    """Turn a failed validation of `subject` into a `RecwardenError` that names each bad field but not its value."""
    try:
        yield
    except ValidationError as error:
        faults = [
            (".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")) for fault in error.errors()
        ]
        reasons = "; ".join(f"{field}: {reason}" if field else reason for field, reason in faults)
        raise RecwardenError(f"{subject}: {reasons}") from None
