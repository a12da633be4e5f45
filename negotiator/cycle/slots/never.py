"""Explains why a job would match no slot even in an empty pool, and caches the answer between cycles."""

from collections.abc import Hashable, Iterable
from itertools import compress
from operator import is_not
from typing import NamedTuple

import numpy as np

from classads.ad import ClassAd
from negotiator.cycle.arrays import Mask, Reads
from negotiator.cycle.jobs.requests import SUBMITTER_KEYS, Request
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.requirements import fit
from negotiator.cycle.slots.table import SHAPE_KEYS, Slots
from negotiator.model.plan import Reason, Why
from negotiator.model.wording import amounts_text, counted


class _Never(NamedTuple):
    """A reason, and the time until which the clock cannot change it."""

    why: Why
    until: float


class NeverMatchCache:
    """A cache of `why_never`. Its key is the values of the job attributes that the answer read."""

    def __init__(self) -> None:
        self._now = 0
        self._ads: list[ClassAd] = []
        self._slot_keys: set[str] = set()
        self._kept: dict[tuple[str, ...], dict[Hashable, _Never]] = {}
        self._used: dict[tuple[str, ...], dict[Hashable, _Never]] = {}

    def carry_on(self, empty: Slots) -> None:
        """Start a new cycle. Keep the last cycle's answers, unless a slot attribute that they read has
        changed.
        """
        if self._used and empty.now >= self._now and self._is_alike(empty):
            self._kept = self._used
        else:
            self._kept, self._slot_keys = {}, set()
        self._used, self._ads, self._now = {}, empty.ads, empty.now

    def find(self, request: Request) -> Why | None:
        for keys, answers in self._kept.items():
            never = answers.get(signature := request.jobs.group.signature(keys))
            if never and self._now < never.until:
                self._used.setdefault(keys, {})[signature] = never
                return never.why
        return None

    def work_out(self, empty: Slots, job: ClassAd, overlaid: Iterable[str], reads: Reads) -> Why | int | None:
        """Return why the job can never run, or the row of a slot that would match it.

        Return None if the answer read one of the `overlaid` attributes. The cycle adds those to the present
        slots, so the empty pool's answer may not hold for them.
        """
        with empty.table.recording() as basis:
            why = why_never(empty, job, reads)
        if why is None:
            return int(fit(empty, job, reads).matching.argmax())
        if basis.read_any(overlaid):
            return None
        if not empty.any_consuming and reads.isdisjoint(SUBMITTER_KEYS):
            keys, until = tuple(sorted(reads)), basis.until(unless_it_turns_true="requirements")
            self._used.setdefault(keys, {})[job.signature(keys)] = _Never(why, until)
            self._slot_keys.update(basis.keys(), SHAPE_KEYS)
        return why

    def _is_alike(self, empty: Slots) -> bool:
        if len(empty.ads) != len(self._ads) or empty.any_consuming:
            return False
        keys = tuple(self._slot_keys)
        changed = compress(zip(self._ads, empty.ads, strict=True), map(is_not, self._ads, empty.ads))
        return all(old.signature(keys) == new.signature(keys) for old, new in changed)


def why_never(empty: Slots, job: ClassAd, reads: Reads) -> Why | None:
    """Why the job would match no slot even in an empty pool. None if it would match one."""
    if not len(empty):
        return Why(Reason.BUSY, "The pool has no slots.")
    verdict = fit(empty, job, reads)
    if verdict.matching.any():
        return None
    wanted, sizes = carving.requested(empty, job, reads), carving.free_room(empty)
    big_enough = carving.has_room(sizes, wanted)
    if (accepted := verdict.job_accepts & big_enough).any():
        if not (accepted & carving.big_enough(empty, job, reads)).any():
            return Why(Reason.JOB_REQUIREMENTS, "No slot has enough GPUs that satisfy its RequireGPUs.")
        count = int(np.count_nonzero(verdict.job_accepts & big_enough))
        return Why(
            Reason.SLOT_REQUIREMENTS,
            f"The Requirements of {counted(count, 'slot')} that it accepts refuse it.",
        )
    least = job.updated({f"request{name}": int(name == "cpus") for name in wanted if f"request{name}" in job})
    too_small = fit(empty, least, reads).job_accepts & ~big_enough if big_enough.any() else ~big_enough
    if too_small.any():
        return Why(Reason.TOO_BIG, shortfall(wanted, sizes, too_small))
    return Why(Reason.JOB_REQUIREMENTS, f"Its Requirements accept none of the {counted(len(empty), 'slot')}.")


def shortfall(wanted: carving.Amounts, sizes: carving.Amounts, among: Mask) -> str:
    """A sentence that names the resource of which the job asks for too much."""
    for name, amounts in wanted.items():
        if (amounts > sizes[name])[among].all():
            asked, most = amounts[among].min(), sizes[name][among].max()
            largest = f"the largest slot for it has {amounts_text({name: most})}"
            return f"It asks for {amounts_text({name: asked})}; {largest}, even when empty."
    return "No one slot has all the resources that it asks for, even when empty."
