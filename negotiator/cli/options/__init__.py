"""Options that several commands share, and the HTCondor-style spelling of all options."""
