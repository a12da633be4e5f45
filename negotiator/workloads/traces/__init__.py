"""Logs of real clusters, as job and slot ads."""
