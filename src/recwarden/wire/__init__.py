"""Reads, writes and rewrites the HTTP bodies of recommenders. It does no input or output, and needs no torch."""
