"""Runs our cycles beside the pool's own negotiator, delivers nothing, and compares the two."""
