"""One negotiation cycle: a pure function from a snapshot and a policy to a plan.

Start with `negotiation.py`, which lists the steps. Each folder imports only those after it: `fair_share`,
`gangs`, `matching`, `preemption`, `state`, `accounting`, `slots`, `jobs`, `gang_search`.
"""
