"""Jobs as a user names them, and what each schedd says when it is asked for them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from attrs import frozen

from classads.ad import ClassAd
from negotiator.model.jobs import JobKey

_JOB = re.compile(r"(?:(?P<schedd>[^#]+)#)?(?P<cluster>[0-9]{1,18})(?:\.(?P<proc>[0-9]{1,18}))?(?:#[0-9]+)?")


class JobName(NamedTuple):
    """A job or a whole cluster, at one schedd or at any: `7`, `7.0`, `schedd#7.0`, or a `GlobalJobId`."""

    cluster: int
    proc: int | None = None
    schedd: str | None = None

    @classmethod
    def parse(cls, text: str) -> "JobName | None":
        if not (found := _JOB.fullmatch(text)):
            return None
        return cls(int(found["cluster"]), int(found["proc"]) if found["proc"] else None, found["schedd"])

    def covers(self, job: JobKey) -> bool:
        cluster, _, proc = job.id.partition(".")
        is_at_schedd = None in (self.schedd, job.schedd) or self.schedd == job.schedd
        return cluster == str(self.cluster) and (self.proc is None or proc == str(self.proc)) and is_at_schedd


@frozen
class ScheddReport:
    """One schedd's answer. The embedded pool's queue has no `ad`, and advertises no submitters."""

    name: str
    queued: Sequence[ClassAd] = ()
    ended: Sequence[ClassAd] = ()  # from its history, the latest first
    failure: str | None = None  # why it did not answer
    ad: ClassAd | None = None  # its limits and counts, as they are now
    advertised: frozenset[str] = frozenset()  # its submitters of whom the collector knows


def needs_queues(names: Sequence[str], reports: Sequence[ScheddReport]) -> bool:
    """Whether explaining these names is worth reading every queue, and so waiting for a schedd that hangs."""
    if all(report.failure for report in reports):
        return False
    are_missing = all(map(JobName.parse, names)) and not any(each.queued or each.ended for each in reports)
    return not (are_missing and any(report.failure for report in reports))
