"""What a schedd does to job ads, shared by the embedded pool and the simulator.

`submission.py` turns submitted ads into queued jobs, and `job_states.py` changes them as they run.
"""
