"""Detection and defences in front of a live API. No torch, and none of the libraries that fit them."""
