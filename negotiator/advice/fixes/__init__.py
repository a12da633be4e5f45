"""Suggest changes that would let a job start. Each is tried in a cycle first. Start with `search`."""
