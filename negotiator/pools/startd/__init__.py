"""What a startd does with slots and claims, as a state machine with no I/O and no clock.

The embedded pool and the simulator both drive it. Start at `machine.py`: `events.py` lists what goes in,
`actions.py` what comes out, and `state.py` what is kept. A match that must wait for running jobs to leave
is called a booking.
"""
