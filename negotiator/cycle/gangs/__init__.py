"""Schedules gangs in a cycle: groups jobs into gangs, places them, and reserves slots for those that must
wait.

Start with `schedule.py`. `problem.py` turns a gang and the pool into numbers for `cycle/gang_search`, and
`commit.py` turns the answer into matches. `reservations.py` and `pausing.py` serve the gangs that wait.
"""
