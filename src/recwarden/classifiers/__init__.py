"""SeInspect's own setting: image classifiers, and the eight attacks on them."""
