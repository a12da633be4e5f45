"""Gangs: their ads, members and status. Start with `description.py`."""
