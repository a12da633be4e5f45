"""Turns the jobs that stay idle into the plan's `Unmatched` rows, without spelling out their ids."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from negotiator.cycle.jobs.requests import IdleJob, JobQueue
from negotiator.model.plan import Unmatched, Why
from negotiator.model.requests import JobIds


def unmatched(idle: Iterable[tuple[Why, JobQueue]]) -> list[Unmatched]:
    """One row for each reason and schedd, in the order of their lowest ids."""
    rows: dict[tuple[Why, str], list[JobQueue]] = defaultdict(list)
    for why, jobs in idle:
        for part in jobs.by_schedd():
            rows[why, part.first.schedd].append(part)
    in_order = sorted(rows.items(), key=lambda row: (min(jobs.lowest_id() for jobs in row[1]), row[0][1]))
    return [_row(why, schedd, queues) for (why, schedd), queues in in_order]


def _row(why: Why, schedd: str, queues: list[JobQueue]) -> Unmatched:
    runs = [tuple(jobs.runs) for jobs in queues]
    ids = JobIds(sum(map(len, queues)), partial(_ids, runs))
    return Unmatched.of(ids, why, schedd, tuple(dict.fromkeys(chain(*(jobs.sources() for jobs in queues)))))


def _ids(runs: Sequence[Sequence[IdleJob]]) -> Iterator[str]:
    for run in sorted(chain(*runs), key=IdleJob.id_order):
        if run.after:
            yield from (f"{run.cluster}.{run.proc}+{run.after + skip}" for skip in range(run.size))
        elif run.size == 1:
            yield run.id
        else:
            yield from (f"{run.cluster}.{run.proc + skip}" for skip in range(run.size))
