"""The built-in functions, one decorated function each. registry.py says how to add one."""
