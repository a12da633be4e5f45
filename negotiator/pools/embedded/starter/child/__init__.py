"""The processes that the daemon starts. They import only the standard library, so they are quick to fork.

    daemon ── launcher ─┬─ supervisor ── job
                        └─ log writer

`messages.py` says what each is told and what it answers.
"""
