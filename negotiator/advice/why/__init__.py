"""Why a job waits, runs or was evicted, and why a slot is idle."""
