"""Who has used how much, and how much each submitter and group may still take. Start with `ledger.py`."""
