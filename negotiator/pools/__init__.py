"""Where slots and jobs come from, and where a plan is carried out."""
