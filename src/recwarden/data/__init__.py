"""Logs as a catalogue and ragged histories, and their splits."""
