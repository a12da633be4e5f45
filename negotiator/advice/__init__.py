"""Answers to users' questions about a pool, found by running the real cycle. Nothing here does I/O.

Start with `admission` (can this job ever run?) and `why` (why does it wait?). Both ask `what_if` how the
job would fare in a changed pool, and `fixes` which change would let it start. `site` describes a pool to
its guests, and `demand` tells an autoscaler how many slots to add.
"""
