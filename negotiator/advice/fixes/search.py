"""Choose which kinds of fix to try for each reason code, and try them."""

from collections.abc import Callable, Iterator

from negotiator.advice.fixes import capacity, conditions, sizes
from negotiator.advice.fixes.bisection import Works
from negotiator.advice.what_if import Trial
from negotiator.model.plan import Reason

_Finder = Callable[[Trial, Works], Iterator[str]]

_BY_THE_USER: tuple[_Finder, ...] = (
    sizes.fewer_replicas,
    sizes.smaller_requests,
    conditions.looser_requirements,
    conditions.more_tolerations,
    conditions.looser_topology,
)
_BY_THE_POLICY: dict[Reason, _Finder] = {
    Reason.CEILING: capacity.higher_ceiling,
    Reason.QUOTA: capacity.higher_quota,
    Reason.CONCURRENCY_LIMIT: capacity.higher_limits,
    **dict.fromkeys((Reason.BUSY, Reason.FAIR_SHARE, Reason.GANG_NO_ROOM), capacity.merged_slots),
}


def fixes_to_start_now(trial: Trial, reason: Reason) -> Iterator[str]:
    return _tried(trial, reason, lambda changed: changed.obstacle() is None)


def fixes_to_run_at_all(trial: Trial, reason: Reason) -> Iterator[str]:
    def works(changed: Trial) -> bool:
        return changed.lasting_obstacle() is None

    yield from _tried(trial, reason, works)
    yield from list(capacity.more_of_a_template(trial, works)) or capacity.new_slots(trial, works)


def _tried(trial: Trial, reason: Reason, works: Works) -> Iterator[str]:
    for finder in (*_BY_THE_USER, _BY_THE_POLICY.get(reason)):
        if finder:
            yield from finder(trial, works)
