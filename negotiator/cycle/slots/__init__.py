"""A cycle's slots as one table, and how a job is evaluated and ranked on them. Start with `table.py`."""
