"""Gangs in a cycle: who belongs together, where they go, and what is kept for those that wait."""
