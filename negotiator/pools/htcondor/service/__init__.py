"""What the pool sees of us: our ads, our command port and the accounts. Start with `advertiser.py`."""
