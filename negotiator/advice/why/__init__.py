"""Explain why a job waits, runs or was evicted, and why a slot is idle. Start with `lookup.explain`."""
