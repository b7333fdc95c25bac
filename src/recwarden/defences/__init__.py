"""What a guard can do to answers and to flagged accounts. Items are the owner's ids. No torch."""
