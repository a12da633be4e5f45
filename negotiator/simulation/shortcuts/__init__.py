"""Ways to skip work in a simulation without changing its result."""
