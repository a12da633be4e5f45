"""The settings that `tune` may change, and the policy file that makes a choice of them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from negotiator.model.wording import duration
from negotiator.simulation.results import Run
from policies.language.lines import Location
from policies.language.templates import instantiate
from policies.policy import Policy

LONGEST_DELAY = 1800
_DELAYS = (60, 120, 300, 600, 1200, LONGEST_DELAY)
_SHARES = (0.05, 0.1, 0.15, 0.25, 0.35, 0.5, 0.75)
# DelayedGuestStart, without the attribute that only our negotiator sets.
_STOCK_DELAY = (
    "START = ($(START:True)) && (($(RANK:0)) > 0 || isUndefined(LastHeardFrom) || \\\n"
    "  LastHeardFrom - EnteredCurrentState >= {})"
)


class Setting(NamedTuple):
    """One value of one knob or template: a few words for a table, a comment, and the configuration text."""

    label: str
    comment: str
    text: str
    is_off: bool = False  # whether it turns a protection of guests off


Dimension = Sequence[Setting | None]
"""The values of one knob, in order. The first is None, which leaves the policy as it is."""

Candidate = tuple[Setting | None, ...]
"""One value from each dimension."""


def dimensions(policy: Policy, base: Run, bound: float, stock: bool) -> list[Dimension]:
    """Return what may be changed, with values that suit the bound and the lengths of the guests' jobs."""
    lengths = [run.ended_at - run.began_at for run in base.job_runs if not run.is_sponsor]
    times = _rounded(
        [bound / 4, bound / 2, bound, 2 * bound, *np.percentile(lengths or bound, (50, 90, 100)) * 1.05]
    )
    found = [_delays(policy, stock), _retirements(times), _victims(), _placements(stock)]
    if not stock:
        found += [_shares(policy), _guarantees(policy, times), _budgets(policy, base)]
    return [(None, *settings) for settings in found]


def text_of(settings: Iterable[Setting | None]) -> str:
    return "\n".join(f"# {setting.comment}\n{setting.text}\n" for setting in settings if setting)


def sponsor_first(vos: Sequence[str], stock: bool) -> Setting:
    names = " ".join(vos)
    return Setting(f"{names} first", f"Jobs of {names} evict all others.", _use("SponsorFirst", stock, names))


def _use(template: str, stock: bool, argument: str = "") -> str:
    """Return the line that uses a template of our library or, for stock HTCondor, the template's text."""
    call = f"{template}({argument})" if argument else template
    if not stock:
        return f"use POLICY : {call}"
    return "\n".join(line.text for lines in instantiate("POLICY", call, Location(template)) for line in lines)


def _rounded(times: Iterable[float]) -> list[int]:
    """Round to whole minutes and two digits, so that the file is easy to read."""
    return sorted({60 * max(1, int(float(f"{time / 60:.2g}"))) for time in times})


def _delays(policy: Policy, stock: bool) -> list[Setting]:
    text = _STOCK_DELAY if stock else "use POLICY : DelayedGuestStart({})"
    if has_delay := policy.is_set("GUEST_START_DELAY"):
        text = "GUEST_START_DELAY = {}"
    return [
        Setting(
            f"delay {duration(delay)}",
            f"A guest starts only on a slot that has been free for {duration(delay)}.",
            text.format(delay),
        )
        for delay in ((0, *_DELAYS) if has_delay else _DELAYS)
    ]


def _retirements(times: Sequence[int]) -> list[Setting]:
    return [
        Setting(
            f"retirement {duration(time)}",
            f"No job is evicted before it has run for {duration(time)}.",
            f"MAXJOBRETIREMENTTIME = {time}",
            is_off=not time,
        )
        for time in (0, *times)
    ]


def _victims() -> list[Setting]:
    return [
        Setting(
            "youngest evicted", "Evict the job that has run least.", "PREEMPTION_RANK = -TotalJobRunTime"
        ),
        Setting("oldest evicted", "Evict the job that has run longest.", "PREEMPTION_RANK = TotalJobRunTime"),
    ]


def _placements(stock: bool) -> list[Setting]:
    """Return the library's templates that choose slots."""
    templates = {
        "IdleSlotsFirst": "A job takes any idle slot before it evicts.",
        "Pack": "A job goes to the fullest machine that it fits.",
        "Spread": "A job goes to the emptiest machine.",
        "AllVOsEqual": "No VO outranks another, so nobody is evicted.",
    }
    return [Setting(name, comment, _use(name, stock)) for name, comment in templates.items()]


def _shares(policy: Policy) -> list[Setting]:
    return [
        Setting(
            f"share {share:.0%}",
            f"Guests keep {share:.0%} of the pool.",
            f"GUEST_MIN_SHARE = {share}",
            not share,
        )
        for share in ((0, *_SHARES) if policy.guest_min_share else _SHARES)
    ]


def _guarantees(policy: Policy, times: Sequence[int]) -> list[Setting]:
    return [
        Setting(
            f"guarantee {duration(time)}",
            f"After an eviction a job runs for at least {duration(time)}, and longer after each further one.",
            f"EVICTED_JOB_GUARANTEE = {time}",
            is_off=not time,
        )
        for time in ((0, *times[::2]) if policy.evicted_job_guarantee else times[::2])
    ]


def _budgets(policy: Policy, base: Run) -> list[Setting]:
    hourly = 3600 * base.pool.evictions / max(1, base.ended_at - base.began_at)
    budgets = [
        Setting(
            f"{most} an hour", f"At most {most} evictions in any hour.", f"MAX_EVICTIONS_PER_HOUR = {most}"
        )
        for most in sorted({max(1, round(hourly * factor)) for factor in (4, 2, 1, 0.5)}, reverse=True)
    ]
    unlimited = Setting(
        "no budget", "Evictions have no hourly limit.", "MAX_EVICTIONS_PER_HOUR =", is_off=True
    )
    return budgets if policy.max_evictions_per_hour is None else [unlimited, *budgets]
