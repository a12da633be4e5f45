"""The daemon's state on disk: an SQLite database, its backups, and saved cycles.

Start at `database.py` and `state_writer.py`. `schema.py` lists the tables and their migrations.
"""
