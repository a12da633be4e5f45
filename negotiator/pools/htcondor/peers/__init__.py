"""The commands that we send to collectors, schedds and startds, with one file for each daemon."""
