"""Where slots and jobs come from, and where a plan is carried out.

Start with `protocol.py`, which `embedded/` and `htcondor/` implement. `startd/`, `schedd/` and
`gang_controller/` hold the rules that pools share with the simulator.
"""
