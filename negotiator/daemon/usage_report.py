"""Sums the usage by user, group or VO, for `negotiator usage` and the status page."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from negotiator.api.messages import UsageRow
from negotiator.model.jobs import ROOT_GROUP
from negotiator.model.usage import HOUR, HourlyUsage, SlotUse, Usage, UsageKey, summed

GROUPINGS: Mapping[str, Callable[[UsageKey], str]] = {
    "user": lambda key: key.user,
    "group": lambda key: key.group or ROOT_GROUP,
    "vo": lambda key: key.vo,
}
_MB_IN_GB = 1024


def usage_rows(
    stored: Iterable[HourlyUsage], running: Sequence[SlotUse], since: int, now: int, by: str
) -> tuple[list[UsageRow], UsageRow]:
    """Return a row for each user, group or VO, the largest share first, and a row of their totals."""
    so_far = ((run.key, run.during(max(0, now - max(since, run.since)))) for run in running)
    by_key = summed([*((row.key, row.usage) for row in stored if row.hour >= since), *so_far])
    by_name: dict[str, Usage] = defaultdict(Usage)
    total = Usage()
    for key, usage in _with_dues_divided(by_key).items():
        if any(usage):
            name = GROUPINGS[by](key)
            by_name[name], total = by_name[name].plus(usage), total.plus(usage)
    names = sorted(by_name, key=lambda name: (-by_name[name].weight_seconds, name))
    return [_row(name, by_name[name], total) for name in names], _row("Total", total, total)


def _with_dues_divided(by_key: Mapping[UsageKey, Usage]) -> dict[UsageKey, Usage]:
    """Fair share knows only submitters. Divide the due of each among its VOs, as they used the pool."""
    used: dict[str, float] = defaultdict(float)
    due: dict[str, float] = defaultdict(float)
    for key, usage in by_key.items():
        used[key.submitter] += usage.weight_seconds
        due[key.submitter] += usage.due_weight_seconds
    return {
        key: usage._replace(due_weight_seconds=due[key.submitter] * usage.weight_seconds / whole)
        if (whole := used[key.submitter])
        else usage
        for key, usage in by_key.items()
    }


def _row(name: str, usage: Usage, total: Usage) -> UsageRow:
    return UsageRow(
        name=name,
        cpu_hours=_ratio(usage.cpu_seconds, HOUR) or 0.0,
        gpu_hours=_ratio(usage.gpu_seconds, HOUR) or 0.0,
        memory_gb_hours=_ratio(usage.memory_seconds, HOUR * _MB_IN_GB) or 0.0,
        share_received=_ratio(usage.weight_seconds, total.weight_seconds),
        share_due=_ratio(usage.due_weight_seconds, total.due_weight_seconds),
        jobs_started=usage.jobs_started,
        wait_mean=_ratio(usage.wait_seconds, usage.jobs_started),
        wait_max=usage.longest_wait if usage.jobs_started else None,
        evictions_suffered=usage.evictions_suffered,
        evictions_caused=usage.evictions_caused,
        lost_cpu_hours=_ratio(usage.lost_cpu_seconds, HOUR) or 0.0,
        lost_gpu_hours=_ratio(usage.lost_gpu_seconds, HOUR) or 0.0,
    )


def _ratio(amount: float, whole: float) -> float | None:
    return round(amount / whole, 8) if whole else None
