"""Telling whether the numbers beside a list are its scores."""

import re
from typing import Any

_USUAL_NAMES = re.compile("score|proba|probs|logit|confidence|similarit|distance|relevance", re.IGNORECASE)


def look_like_scores(name: str, values: list[Any], length: int) -> bool:
    """Whether the field `name`, whose `values` start with those of a list of `length` items, holds their scores.

    Its name says so, or it holds fractions that follow the ranking, which prices and ratings do not.

    >>> look_like_scores("output_1", [2.5, 0.7, 0.7, 0.1, -1.0], 5), look_like_scores("price", [3.5, 9.9, 1.0], 3)
    (True, False)
    """
    first = values[:length]
    if not length or len(first) < length or not all(type(value) in (int, float) for value in first):
        return False
    if _USUAL_NAMES.search(name):
        return True
    in_order = first in (sorted(first), sorted(first, reverse=True))
    return in_order and len(set(first)) > 3 and any(value % 1 for value in first)
