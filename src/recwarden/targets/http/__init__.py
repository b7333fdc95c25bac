"""A recommender behind a JSON API."""

from recwarden.targets.http.target import HttpTarget, open_http

__all__ = ["HttpTarget", "open_http"]
