"""The real cycle and the real claim machine, on a virtual clock."""
