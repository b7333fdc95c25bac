"""Recommender networks, the one loop that trains them, and their files."""
