"""A job's rules for leaving, holding and running again, and the policy's, tried in the schedd's order."""

from collections.abc import Callable

from classads.ad import ClassAd
from classads.allowance import EvaluationAllowance
from classads.limits import COSTLY_STEPS
from classads.nodes import Expr
from classads.scalar import NamesRead, evaluate
from classads.values import UNDEFINED, Value, is_true
from negotiator.model.jobs import JobStatus
from negotiator.pools.schedd import job_states
from negotiator.pools.schedd.endings import HoldReason
from negotiator.pools.schedd.job_states import HoldCode, status_of
from policies.schedd import SystemRules

_TIME_LIMITS = (
    ("AllowedJobDuration", "job", HoldCode.JOB_DURATION_EXCEEDED),
    ("AllowedExecuteDuration", "execute", HoldCode.EXECUTE_DURATION_EXCEEDED),
)
_RULES = frozenset(["periodicvacate", "timerremove", "periodichold", "periodicrelease", "periodicremove"])


class RuleTooCostly(Exception):
    """A rule took more steps than it was given. The argument is its name."""


def has_periodic_rules(job: ClassAd) -> bool:
    return not job.layout.index.keys().isdisjoint(_RULES)


def overrun_at(job: ClassAd) -> int | None:
    """The first second at which a running job is past a limit on its duration."""
    limits = [limit for name, _, _ in _TIME_LIMITS if (limit := job.number(name)) is not None]
    return job.integer("JobCurrentStartDate", 0) + int(min(2**40, *limits)) + 1 if limits else None


class JobPolicy:
    """Judges one job at one time."""

    def __init__(self, job: ClassAd, system: SystemRules, now: int) -> None:
        self._job, self._system, self._now = job, system, now
        self._reads = NamesRead()
        self._allowance = EvaluationAllowance()

    @property
    def depends_on_time(self) -> bool:
        """Whether the same job might be judged otherwise later."""
        return self._reads.clock or self._reads.random or "TimerRemove" in self._job

    def periodic(self) -> ClassAd | None:
        """The job as its rules want it, or None if they leave it alone. A rule that runs away holds it."""
        return self._holding_runaways(self._periodic)

    def quick_periodic(self, steps: int) -> ClassAd | None:
        """As `periodic`, but raises `RuleTooCostly` for a rule that takes more than these steps."""
        with EvaluationAllowance(each=steps) as self._allowance:
            return self._periodic()

    def on_exit(self) -> ClassAd:
        """Where a job goes that has ended by itself."""
        return self._holding_runaways(self._on_exit) or job_states.completed(self._job, self._now)

    def _holding_runaways(self, judge: Callable[[], ClassAd | None]) -> ClassAd | None:
        try:
            with EvaluationAllowance(each=COSTLY_STEPS) as self._allowance:
                return judge()
        except RuleTooCostly as rule:
            reason = f"The expression {rule} takes more than {COSTLY_STEPS:,} steps; simplify it with edit"
            hold = HoldReason(reason, HoldCode.JOB_POLICY_UNDEFINED)
            return None if self._is_held_as_runaway() else job_states.held(self._job, hold, self._now)

    def _periodic(self) -> ClassAd | None:
        job, now, status = self._job, self._now, status_of(self._job)
        if status is JobStatus.REMOVED:
            return None
        if status is JobStatus.RUNNING:
            if hold := self._overrun():
                return job_states.held(job, hold, now)
            if job_states.is_placed(job) and (fired := self._fired("PeriodicVacate")):
                return job_states.vacated(job, fired.reason, now)
        timer = self._value("TimerRemove", self._own("TimerRemove"))
        if isinstance(timer, int | float) and not isinstance(timer, bool) and 0 <= timer < now:
            return job_states.removed(
                job, _sentence("job attribute", "TimerRemove", job.expr("TimerRemove")), now
            )
        if status is not JobStatus.HELD:
            if hold := self._fired("PeriodicHold"):
                return job_states.held(job, hold, now)
        elif job.integer("HoldReasonCode") not in (HoldCode.USER_REQUEST, HoldCode.JOB_POLICY_UNDEFINED) and (
            fired := self._fired("PeriodicRelease")
        ):
            return job_states.released(job, fired.reason, now)
        fired = self._fired("PeriodicRemove")
        return job_states.removed(job, fired.reason, now) if fired else None

    def _on_exit(self) -> ClassAd | None:
        if changed := self._periodic():
            return changed
        if hold := self._fired("OnExitHold"):
            return job_states.held(self._job, hold, self._now)
        if self._value("OnExitRemove", self._own("OnExitRemove")) == 0:
            return job_states.requeued(self._job, self._now)
        return None

    def _overrun(self) -> HoldReason | None:
        ran = self._now - self._job.integer("JobCurrentStartDate", self._now)
        for name, kind, code in _TIME_LIMITS:
            limit = self._job.number(name)
            if limit is not None and ran > limit:
                return HoldReason(f"The job exceeded allowed {kind} duration of {limit} seconds", code)
        return None

    def _fired(self, rule: str) -> HoldReason | None:
        """The reason and codes of the job's own rule if that is true, or else of the policy's."""
        if is_true(self._value(rule, own := self._own(rule))):
            details = self._own(f"{rule}Reason"), self._own(f"{rule}SubCode")
            return self._reason(_sentence("job attribute", rule, own), HoldCode.JOB_POLICY, rule, *details)
        for each in self._system.get(rule, ()):
            if is_true(self._value(each.knob, each.condition)):
                default = _sentence("system macro", each.knob, each.condition)
                return self._reason(default, HoldCode.SYSTEM_POLICY, each.knob, each.reason, each.subcode)
        return None

    def _reason(
        self, default: str, code: int, rule: str, text: Expr | None, subcode: Expr | None
    ) -> HoldReason:
        reason, number = self._value(rule, text), self._value(rule, subcode)
        reason = reason if isinstance(reason, str) and reason else default
        return HoldReason(reason, code, number if isinstance(number, int) else 0)

    def _own(self, rule: str) -> Expr | None:
        """The job's rule. Once one has run away, none is tried until the job is released."""
        expr = self._job.expr(rule)
        return None if expr is None or self._is_held_as_runaway() else expr

    def _is_held_as_runaway(self) -> bool:
        return self._job.integer("HoldReasonCode") == HoldCode.JOB_POLICY_UNDEFINED

    def _value(self, rule: str, expr: Expr | None) -> Value:
        if expr is None:
            return UNDEFINED
        overruns = self._allowance.overruns
        value = evaluate(expr, self._job, now=self._now, reads=self._reads)
        if self._allowance.overruns > overruns:
            raise RuleTooCostly(rule)
        return value


def _sentence(kind: str, name: str, expr: Expr | None) -> str:
    return f"The {kind} {name} expression '{expr}' evaluated to TRUE"
