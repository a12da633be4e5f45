"""HTCondor submit files."""
