"""Telling extraction from honest use. Only `calls`, `items` and `features` know of recommenders. No torch."""
