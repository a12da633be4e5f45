"""A real HTCondor pool: its collectors, schedds and startds, with us as its negotiator."""
