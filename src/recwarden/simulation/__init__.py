"""Honest and hostile traffic, and fitting and trying detection on it."""
