"""Turns the jobs that stay idle into the plan's `Unmatched` rows, without spelling out their ids."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from negotiator.cycle.jobs.requests import IdleJob, IdleJobs
from negotiator.model.plan import Unmatched, Why
from negotiator.model.requests import JobIds


def unmatched(idle: Iterable[tuple[Why, IdleJobs]]) -> list[Unmatched]:
    """One row for each reason and schedd, in the order of their lowest ids."""
    rows: dict[tuple[Why, str], list[IdleJobs]] = defaultdict(list)
    for why, jobs in idle:
        for part in jobs.by_schedd():
            rows[why, part.first.schedd].append(part)
    lowest = {
        key: min((jobs.lowest() for jobs in queues), key=IdleJob.id_order) for key, queues in rows.items()
    }
    in_order = sorted(rows, key=lambda key: (lowest[key].id_order(), key[1]))
    return [_row(key[0], lowest[key], rows[key]) for key in in_order]


def _row(why: Why, lowest: IdleJob, queues: list[IdleJobs]) -> Unmatched:
    runs = [tuple(jobs.runs) for jobs in queues]
    ids = JobIds(sum(map(len, queues)), lowest.id, partial(_ids, runs))
    sources = dict.fromkeys(source for jobs in queues for source in jobs.sources())
    return Unmatched.of(ids, why, lowest.schedd, tuple(sources))


def _ids(runs: Sequence[Sequence[IdleJob]]) -> Iterator[str]:
    for run in sorted(chain(*runs), key=IdleJob.id_order):
        if run.after:
            yield from (f"{run.cluster}.{run.proc}+{run.after + skip}" for skip in range(run.size))
        elif run.size == 1:
            yield run.id
        else:
            yield from (f"{run.cluster}.{run.proc + skip}" for skip in range(run.size))
