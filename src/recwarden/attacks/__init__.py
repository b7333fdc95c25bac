"""Ways to copy a target through its oracle."""
