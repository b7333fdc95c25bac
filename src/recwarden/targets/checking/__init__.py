"""Finds wiring faults in an outside target, so that none can pass for a model that is hard to copy."""

from recwarden.targets.checking.findings import Finding, Findings, WiringError
from recwarden.targets.checking.procedure import MOST_CALLS, check

__all__ = ["MOST_CALLS", "Finding", "Findings", "WiringError", "check"]
