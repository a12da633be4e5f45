"""Evaluate one job on single slots, as matches change them."""

from collections.abc import Hashable
from functools import cached_property, partial

from classads.ad import ClassAd
from classads.columns.row_evaluator import RowEvaluator, RowReader
from classads.nodes import Expr
from classads.values import UNDEFINED, Value, is_true
from negotiator.cycle.arrays import Reads
from negotiator.cycle.jobs.limits import Limits, limits_in
from negotiator.cycle.slots import carving, devices
from negotiator.cycle.slots.ranking import RankKey, idle_rank_key, job_rank_of
from negotiator.cycle.slots.requirements import requirements_of
from negotiator.cycle.slots.table import Slots
from negotiator.model.resources import Resources, taken_by


class SlotEvaluator:
    """Evaluates one job on one slot at a time.

    It reuses the columns from testing the job against all slots, so it is fast only right after that test.
    """

    def __init__(self, slots: Slots, job: ClassAd, reads: Reads) -> None:
        self._slots, self._job, self._reads = slots, job, reads
        self._requirements: dict[Hashable, tuple[RowReader, RowReader]] = {}
        self._consumed_of_all: dict[tuple[str, ...], Resources | None] = {}

    def limits(self, row: int) -> Limits:
        return limits_in(self._limits(row))

    def machine_rank(self, row: int) -> Value:
        return self._machine_rank(row)

    def takes(self, row: int) -> Resources | None:
        """`carving.takes_of` for the slot as it is now, without building its ad."""
        slots = self._slots
        if not slots.consuming[row]:
            return self._asked_of_all or self._asked(row)
        names = slots.resources_listed(row)
        if names not in self._consumed_of_all:
            constants = {
                name: self._consumer.constant(f"consumption{name}", slots.consuming) for name in names
            }
            self._consumed_of_all[names] = carving.consumed(constants)
        return self._consumed_of_all[names] or carving.consumed(
            {name: self._consumption[name](row) for name in names}
        )

    def rank_key_after_match(self, row: int) -> RankKey | None:
        """The sort key of what is left of a slot after a match. None if the job no longer fits."""
        slots, takes = self._slots, self.takes(row)
        if takes is None or not carving.fits(partial(slots.amount, row), takes):
            return None
        if self._needs_certain_gpus and not devices.has_gpus_for(
            slots, slots.table.ad(row), self._job, takes, self._reads
        ):
            return None
        job_accepts, slot_accepts = self._requirements_given(takes if slots.consuming[row] else {})
        if not (is_true(job_accepts(row)) and is_true(slot_accepts(row))):
            return None
        pre_job_rank, job_rank, post_job_rank = self._ranks
        return idle_rank_key(slots, row, pre_job_rank(row), job_rank(row), post_job_rank(row))

    def _asked(self, row: int) -> Resources:
        requests = {name: reader(row) for name, reader in self._requests.items()}
        return taken_by(requests, needs_cpu=not carving.needs_no_cpu(self._job, self._reads))

    def _requirements_given(self, consumed: Resources) -> tuple[RowReader, RowReader]:
        key = tuple(consumed.items())
        if key not in self._requirements:
            job = carving.as_consuming(self._job, consumed) if consumed else self._job
            row_evaluator = self._following(job)
            self._requirements[key] = (
                row_evaluator.evaluate_from(requirements_of(job)),
                row_evaluator.attribute("requirements"),
            )
        return self._requirements[key]

    def _following(self, job: ClassAd) -> RowEvaluator:
        return self._slots.table.row_evaluator(job, self._slots.changing, self._reads)

    @cached_property
    def _row_evaluator(self) -> RowEvaluator:
        return self._following(self._job)

    @cached_property
    def _needs_certain_gpus(self) -> bool:
        return devices.needs_certain_gpus(self._slots, self._job, self._reads)

    @cached_property
    def _limits(self) -> RowReader:
        return self._job_attribute("concurrencylimits")

    @cached_property
    def _machine_rank(self) -> RowReader:
        return self._row_evaluator.attribute("rank")

    @cached_property
    def _requests(self) -> dict[str, RowReader]:
        return {name: self._job_attribute(f"request{name}") for name in self._slots.hands_out}

    @cached_property
    def _asked_of_all(self) -> Resources | None:
        requests = (self._job.entry(f"request{name}") for name in self._slots.hands_out)
        return None if any(entry and entry.value is None for entry in requests) else self._asked(0)

    @cached_property
    def _consumer(self) -> RowEvaluator:
        return self._following(carving.with_every_request(self._slots, self._job))

    @cached_property
    def _consumption(self) -> dict[str, RowReader]:
        return {name: self._consumer.attribute(f"consumption{name}") for name in self._slots.hands_out}

    def _first_rank(self, expr: Expr | None, row: int) -> Value:
        return self._slots.evaluate(expr, self._slots.ads[row]) if expr else UNDEFINED

    @cached_property
    def _ranks(self) -> list[RowReader]:
        policy, row_evaluator = self._slots.policy, self._row_evaluator
        pre, own, post = (
            policy.negotiator_pre_job_rank,
            job_rank_of(self._slots, self._job),
            policy.negotiator_post_job_rank,
        )
        if policy.negotiator_ignore_job_ranks:  # a slot keeps the rank that it had when the cycle began
            return [partial(self._first_rank, expr) for expr in (pre, None, post)]
        return [
            row_evaluator.evaluate(pre) if pre else _always(UNDEFINED),
            row_evaluator.evaluate_from(own) if own else _always(UNDEFINED),
            row_evaluator.evaluate(post) if post else _always(UNDEFINED),
        ]

    def _job_attribute(self, key: str) -> RowReader:
        self._reads.add(key)
        entry = self._job.entry(key)
        if entry is None:
            return _always(UNDEFINED)
        return self._row_evaluator.evaluate_from(entry.expr) if entry.value is None else _always(entry.value)


def _always(value: Value) -> RowReader:
    return lambda row: value
