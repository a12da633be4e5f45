"""`NEGOTIATOR_DEPTH_FIRST`: a schedd fills each slot that it gets, so jobs that fit there are skipped."""

from classads.ad import ClassAd
from negotiator.cycle.jobs.requests import IdleJob, IdleJobs, Request
from negotiator.cycle.state.cycle import Cycle


class SkippedJobs:
    """The jobs that one turn leaves out. They wait again in the submitter's next turn."""

    def __init__(self, cycle: Cycle) -> None:
        self._cycle = cycle
        self._by_request: dict[Request, tuple[frozenset[str], list[IdleJob]]] = {}

    def skip_after(self, request: Request, job: ClassAd, row: int) -> None:
        """Leave out as many further jobs as would share the slot with the one that was just matched."""
        for _ in range(min(self._jobs_in_slot(job, row) - 1, len(request.jobs))):
            self._by_request.setdefault(request, (request.keys, []))[1].append(request.jobs.popleft())

    def restore(self) -> bool:
        """Put the jobs back, and return whether there were any."""
        for request, (keys, jobs) in self._by_request.items():
            request.keys, request.jobs = keys, IdleJobs([*jobs, *request.jobs.runs])
        return bool(self._by_request)

    def _jobs_in_slot(self, job: ClassAd, row: int) -> int:
        """Like HTCondor, it goes by whole CPUs and memory alone, whatever the kind of slot."""
        slots = self._cycle.slots
        slot, fits = slots.table.ad(row), []
        for name in ("cpus", "memory"):
            asked = slots.job_attribute(job, f"request{name}", slot, set())
            fits.append(
                slot.integer(name, 1)
                // (int(min(asked, 2**62)) if isinstance(asked, int | float) and asked >= 1 else 1)
            )
        return min(fits)
