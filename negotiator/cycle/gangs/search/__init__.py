"""The search for a gang's placement, over plain numbers: it knows no ads, policy or ledger."""
