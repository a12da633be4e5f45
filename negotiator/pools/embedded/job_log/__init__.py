"""The job event log that `log =` asks for. `events.py` makes the text, and `writer.py` appends it."""
