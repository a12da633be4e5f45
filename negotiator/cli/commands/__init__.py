"""One file for each command. A command is imported only when it is run."""
