"""The submit file that `submit --pool` sends and `convert --submit` prints."""

from pathlib import Path
from typing import NamedTuple

from negotiator.model.gang.members import gang_key
from negotiator.model.jobs import is_parallel
from negotiator.workloads.to_schedd import from_ads
from negotiator.workloads.to_schedd.from_submit_file import with_gang_lines
from negotiator.workloads.to_schedd.limits import not_done_there
from negotiator.workloads.workload import Additions, Workload


class Description(NamedTuple):
    text: str
    warnings: list[str]
    has_gangs: bool


def description_of(workload: Workload, additions: Additions, cwd: Path) -> Description:
    """`workload` must have been read with `to_schedd`. Raises InputError if it cannot be written."""
    if workload.source is None:
        jobs = from_ads.jobs_of(workload.ads, cwd)
        text = from_ads.submit_file(jobs, [*additions.assignments, *additions.appended])
    else:
        jobs = list(workload.ads)
        text = with_gang_lines(workload.source, additions)
    has_gangs = any(gang_key(job) and not is_parallel(job) for job in jobs)
    return Description(text, [*workload.warnings, *not_done_there(jobs)], has_gangs)
