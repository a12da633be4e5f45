"""Reserves a slot for a wide job, which smaller jobs would otherwise always overtake.

A job outside any gang is wide if it is so large that no single job's end makes room for it.
"""

import numpy as np

from negotiator.cycle.accounting.groups import GroupNode
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import Numbers
from negotiator.cycle.gangs import reservations
from negotiator.cycle.gangs.grouping import gang_of_one
from negotiator.cycle.gangs.problem import ProblemBuilder
from negotiator.cycle.jobs.requests import IdleJob
from negotiator.cycle.slots.requirements import fit
from negotiator.cycle.state.cycle import Cycle

_WIDTHS = {"cpus": "RequestCpus", "gpus": "RequestGPUs"}
_JOBS_LOOKED_AT = 4  # of one submitter in one cycle


def reserve_if_wide(cycle: Cycle, submitter: Submitter, group: GroupNode, job: IdleJob) -> None:
    """Reserve for a job that found no slot on its submitter's turn, if it is wide. Stock HTCondor never
    does.
    """
    if not (asked := widths_to_reserve(cycle, submitter, job)):
        return
    cycle.gangs.wide_jobs_seen[submitter].add(job.id)
    presented = cycle.as_presented(job.ad, submitter, group)
    rows = cycle.empty_pool_rows[fit(cycle.empty_pool, presented, set()).matching]
    if not len(rows) or not cycle.slots.partitionable[rows].all():
        return
    if np.any([_largest_pieces(cycle, name)[rows] < amount for name, amount in asked.items()], axis=0).all():
        reservations.reserve(ProblemBuilder(cycle, gang_of_one(cycle, job), group))


def widths_to_reserve(cycle: Cycle, submitter: Submitter, job: IdleJob) -> dict[str, float]:
    """Return the job's requests that exceed 1, by resource. Empty if the job may not reserve now."""
    if not (cycle.policy.corrections.fill_slots and cycle.slots.any_partitionable):
        return {}
    seen = cycle.gangs.wide_jobs_seen.setdefault(submitter, set())
    if job.after or job.id in seen or len(seen) >= _JOBS_LOOKED_AT:  # a reservation needs a real id
        return {}
    asked = {name: amount for name, key in _WIDTHS.items() if (amount := job.ad.number(key, 0)) > 1}
    return asked if asked and reservations.may_reserve(cycle, submitter) else {}


def _largest_pieces(cycle: Cycle, resource: str) -> Numbers:
    """Return, for each slot, the most of a resource that was free or held by one job when the cycle began.

    A job no larger than that has lost to fair share, and not to smaller jobs.
    """
    slots, known = cycle.slots, cycle.gangs.largest_pieces
    if resource not in known:
        known[resource] = np.zeros(len(slots))
        np.maximum.at(known[resource], slots.host, [ad.number(resource, 0) for ad in slots.ads])
        np.maximum.at(known[resource], cycle.unlisted_hosts, cycle.unlisted.numbers(resource, 0.0))
    return known[resource]
