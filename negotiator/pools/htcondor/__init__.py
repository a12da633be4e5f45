"""Negotiates for a real HTCondor pool, in place of `condor_negotiator`.

Start with `pool.py`. `query/` reads the pool, `delivery/` sends matches, and `service/` is what we show to
the pool. They talk to each daemon through `peers/`, over the wire protocol in `cedar/`.
"""
