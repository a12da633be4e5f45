"""The command line. It reads options and prints answers, and decides nothing.

Start with `main.py`. `commands/` has one file for each command, `options/` the options that they share,
and `views/` the tables that they print.
"""
