"""The pool that the daemon runs by itself: this machine's slots, a queue in SQLite, and jobs as local
processes.

Start at `pool.py`. `queue.py` holds the jobs, `claim_driver.py` connects them to the claim state machine,
and `starter/` runs their processes. `monitor.py` publishes what they use, `periodic.py` applies their rules,
`job_log/` writes their logs, and `alarm.py` says when the clock alone calls for a cycle.
"""
