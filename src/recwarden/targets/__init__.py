"""Anything that answers calls, and the oracle that meters them."""
