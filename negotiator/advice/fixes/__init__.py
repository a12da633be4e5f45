"""Changes that let a job start, each proved by a cycle."""
