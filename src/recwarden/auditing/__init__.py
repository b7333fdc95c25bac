"""One audit: its config, run folder, metrics and report."""
