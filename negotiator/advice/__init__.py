"""Advice that comes from the real cycle: why, admission, and what a policy means for a pool."""
