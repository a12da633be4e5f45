"""The Negotiator ad: the figures that `condor_status`, `condor_gangliad` and other monitors read."""

import os
import time
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from importlib.metadata import version
from typing import NamedTuple

import psutil
from attrs import frozen

from classads.ad import ClassAd
from classads.errors import InputError
from classads.parser import parse_old
from negotiator.model.plan import Plan, Reason
from negotiator.pools.htcondor.cedar.handshake import VERSION
from policies.accountant import AccountantKnobs
from policies.policy import Policy

_MAX_CYCLES = 100
_RECENT_SECONDS = 1200  # HTCondor's STATISTICS_WINDOW_SECONDS


class Moment(NamedTuple):
    wall: float
    cpu: float

    @classmethod
    def now(cls) -> "Moment":
        return cls(time.time(), time.process_time())


@frozen
class CycleRecord:
    """One cycle. HTCondor's phase 1 is reading the pool; all that follows counts as its phase 4."""

    began: Moment
    read: Moment
    ended: Moment
    counts: dict[str, object]
    matches: int

    @classmethod
    def of(
        cls, plan: Plan, began: Moment, read: Moment, matches: int, schedds: int, failed: Collection[str]
    ) -> "CycleRecord":
        """Record a cycle that has just ended. `read` is the moment at which it had read the pool, and
        `failed` names the submitters whose schedd could not be read.
        """
        counts = plan.counts
        is_limited = any(row.reason in (Reason.FAIR_SHARE, Reason.QUOTA) for row in plan.unmatched)
        limited = (
            it.submitter for it in plan.shares if is_limited and it.idle_jobs and it.usage >= it.due - 1
        )
        active = {share.submitter for share in plan.shares if share.idle_jobs}
        figures: dict[str, object] = {
            "TotalSlots": counts.get("slots", 0),
            "TrimmedSlots": counts.get("offered_slots", 0),
            "CandidateSlots": counts.get("offered_slots", 0),
            "SlotShareIter": counts.get("spins", 0),
            "NumSchedulers": schedds,
            "NumIdleJobs": counts.get("idle_jobs", 0),
            "NumJobsConsidered": len(plan.matches) + len(plan.unmatched),
            "ActiveSubmitterCount": len(active | {match.submitter for match in plan.matches}),
            "Pies": sum(bool(group.allocation) for group in plan.groups) or 1,
            "PieSpins": counts.get("spins", 0),
            "Rejections": len(plan.unmatched),
            "SubmittersFailed": ", ".join(sorted(failed)),
            "SubmittersShareLimit": ", ".join(sorted(limited)),
            "SubmittersOutOfTime": "",  # a cycle is bounded by steps
            "ScheddsOutOfTime": "",
        }
        return cls(began, read, Moment.now(), figures, matches)

    def attributes(self, previous: "CycleRecord | None") -> dict[str, object]:
        began, read, ended = self.began, self.read, self.ended
        period = ended.wall - previous.ended.wall if previous else 0.0
        phases = {1: (began, read), 2: (read, read), 3: (read, read), 4: (read, ended)}
        return {
            "Time": int(began.wall),
            "End": int(ended.wall),
            "Period": round(period),
            "Duration": round(ended.wall - began.wall),
            "CpuTime": ended.cpu - began.cpu,
            **{
                f"Phase{phase}Duration": round(end.wall - start.wall)
                for phase, (start, end) in phases.items()
            },
            **{f"Phase{phase}CpuTime": end.cpu - start.cpu for phase, (start, end) in phases.items()},
            "Matches": self.matches,
            "MatchRate": _ratio(self.matches, ended.wall - began.wall),
            "MatchRateSustained": _ratio(self.matches, period),
            **self.counts,
        }


class NegotiatorAd:
    """Keeps the history from which the ad is made."""

    def __init__(self) -> None:
        self._started = Moment.now()
        self._cycles: deque[CycleRecord] = deque(maxlen=_MAX_CYCLES + 1)
        self._busy_seconds = 0.0

    def note(self, cycle: CycleRecord) -> None:
        self._cycles.appendleft(cycle)
        self._busy_seconds += cycle.ended.wall - cycle.began.wall

    def ad(self, policy: Policy, name: str, address: str) -> ClassAd:
        knobs, cycles = AccountantKnobs.read(policy.config), list(self._cycles.copy())
        shown = zip(cycles[: knobs.negotiation_cycle_stats_length], [*cycles[1:], None], strict=False)
        return ClassAd(
            {
                **_site_attributes(policy, knobs),
                "MyType": "Negotiator",
                "Name": name,
                "Machine": policy.lookup("FULL_HOSTNAME") or "",
                "MyAddress": address,
                "NegotiatorIpAddr": address,
                "CondorVersion": VERSION,
                "CondorPlatform": f"$CondorPlatform: {os.uname().machine.upper()}-{os.uname().sysname} $",
                "NegotiatorVersion": version("negotiator"),
                "RealUid": os.getuid(),
                "DaemonStartTime": int(self._started.wall),
                "MyCurrentTime": int(time.time()),
                **self._load(cycles),
                **{
                    f"LastNegotiationCycle{attribute}{age}": value
                    for age, (cycle, previous) in enumerate(shown)
                    for attribute, value in cycle.attributes(previous).items()
                },
            }
        )

    def _load(self, cycles: list[CycleRecord]) -> dict[str, object]:
        """The duty cycle is the part of the time that is spent in cycles."""
        now, process = Moment.now(), psutil.Process()
        recent = [cycle for cycle in cycles if cycle.began.wall > now.wall - _RECENT_SECONDS]
        since = recent[-1].began if recent else self._started
        busy = sum(cycle.ended.wall - cycle.began.wall for cycle in recent)
        memory = process.memory_info()
        return {
            "MonitorSelfTime": int(now.wall),
            "MonitorSelfAge": int(now.wall - self._started.wall),
            "MonitorSelfCPUUsage": 100 * _ratio(now.cpu - since.cpu, now.wall - since.wall),
            "MonitorSelfImageSize": memory.vms // 1024,
            "MonitorSelfResidentSetSize": memory.rss // 1024,
            "DaemonCoreDutyCycle": _ratio(self._busy_seconds, now.wall - self._started.wall),
            "RecentDaemonCoreDutyCycle": _ratio(busy, now.wall - since.wall),
        }


def _site_attributes(policy: Policy, knobs: AccountantKnobs) -> dict[str, object]:
    """The macros that `NEGOTIATOR_ATTRS` lists. Like HTCondor, it leaves out those that are no expression."""
    attributes: dict[str, object] = {}
    for name in (*knobs.negotiator_attrs, *knobs.negotiator_exprs):
        with suppress(InputError):
            if text := policy.lookup(name):
                attributes[name] = parse_old(text)
    return attributes


def _ratio(amount: float, seconds: float) -> float:
    return amount / seconds if seconds > 0 else 0.0
