"""The claim state machine: what a startd does, with no I/O and no clock."""
