"""Where slots and jobs come from, and where plans go."""
