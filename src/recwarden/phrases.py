"""Numbers and outside text, as messages and reports show them."""

from collections.abc import Iterable


def counted(number: float, noun: str) -> str:
    """
    >>> counted(1, "day"), counted(2.5, "day"), counted(3_000_000, "call")
    ('1 day', '2.5 days', '3,000,000 calls')
    """
    return f"{number:,.15g} {noun}{'' if number == 1 else 's'}"


def printable(lines: Iterable[str | None]) -> str:
    """Names and notes come from outside, and must not drive the terminal."""
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines if line)
