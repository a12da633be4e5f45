"""The simulator's main loop. It drives the cycle and the claim state machine as the daemon does."""

from collections import deque
from collections.abc import Callable, Sequence

from attrs import evolve

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.cycle.accounting.priorities import aged, holding
from negotiator.cycle.negotiation import Negotiator, open_cycle
from negotiator.model.jobs import JobKey
from negotiator.model.memory import Account, Memory
from negotiator.model.plan import Plan, Reason
from negotiator.model.slots import BOUND_PODS
from negotiator.model.snapshot import Snapshot
from negotiator.pools.startd import actions, events
from negotiator.pools.startd.machine import ClaimMachine
from negotiator.simulation.gangs import SimulatedGangs
from negotiator.simulation.jobs import submissions
from negotiator.simulation.queue import SimulatedQueue
from negotiator.simulation.recorder import Recorder
from negotiator.simulation.results import Capacity, Run
from negotiator.simulation.schedule import CycleSchedule, earliest
from negotiator.simulation.shortcuts.backlog import Backlog
from negotiator.simulation.shortcuts.cycle_skipper import CycleSkipper
from negotiator.simulation.shortcuts.job_sampler import JobSampler
from negotiator.simulation.shortcuts.mentions import Mentions
from negotiator.simulation.shortcuts.oversized import OversizedJobs
from negotiator.simulation.shortcuts.polls import Polls
from negotiator.simulation.shortcuts.slot_sampler import SlotSampler
from negotiator.simulation.slots import pool_of
from negotiator.simulation.small_cycle.negotiator import SmallNegotiator
from negotiator.simulation.small_cycle.scope import is_in_scope
from negotiator.simulation.sponsors import SponsorTest, ranked_by
from negotiator.workloads.traces.trace import Trace
from policies.policy import Policy

ProgressCallback = Callable[[int, int], None]
"""Called with the number of jobs that have left the queue, and the total."""

_WAKING = actions.Start | actions.Booked | actions.Finished | actions.Requeue | actions.Stopped
_NEVER = 2**62
_REFUSING = (Reason.JOB_REQUIREMENTS, Reason.SLOT_REQUIREMENTS)
_BOUND_PODS_STAY = "In a simulation the cluster's bound pods never end, so even the empty pool has them."


class Simulator:
    """One run of a workload. Without `slots`, the pool is the machine that the policy defines.

    `added` slots join either pool. Without `is_sponsor`, the sponsor's jobs are those that the slots rank.
    """

    def __init__(
        self,
        trace: Trace,
        slots: Sequence[ClassAd] | None,
        policy: Policy,
        added: Sequence[ClassAd] = (),
        is_sponsor: SponsorTest | None = None,
    ) -> None:
        pool = pool_of(policy, slots, trace.cpus, added)
        widest = max((slot.number("Cpus", 1) for slot in pool.slots), default=0)
        self.is_sponsor = is_sponsor or ranked_by(pool.slots)
        try:
            jobs = submissions(trace.ads, policy.uid_domain, widest, self.is_sponsor)
        except InputError as error:
            raise InputError(error.cause, file=trace.file, fix=error.fix) from None
        self._policy, self._capacity, self._total = policy, Capacity.of(pool.slots), len(jobs)
        self._has_bound_pods = any(slot.integer(BOUND_PODS, 0) for slot in slots or ())
        self._now = self._active_at = jobs[0].arrives_at if jobs else 0
        self._arrivals = deque(jobs)
        self._machine = ClaimMachine()
        self._machine.handle(evolve(pool, settings=evolve(pool.settings, polling_interval=_NEVER)), self._now)
        self._polls = Polls(self._machine.registry, pool.settings.polling_interval)
        self._recorder = Recorder(self._now)
        self._schedule = CycleSchedule(policy, self._now)
        mentions = Mentions(policy, [*self._machine.slot_ads(), *(job.ad for job in jobs)])
        self._cycle_skipper = CycleSkipper(policy, self._machine, mentions, self._schedule.period)
        backlog = Backlog(pool.slots, mentions.names)
        self._job_sampler = JobSampler(backlog, mentions)
        self._queue = SimulatedQueue(backlog, self._recorder, policy.negotiator_use_slot_weights)
        self._gangs = SimulatedGangs(self._queue)
        self._slot_sampler = SlotSampler(self._machine.slot_ads(), policy, mentions.names)
        if any(job.needs_gang_search for job in jobs):  # a gang's constraints can tell identical slots apart
            self._slot_sampler.list_all()
        empty = open_cycle(Snapshot(self._machine.slot_ads(), (), 0), policy).slots
        self._oversized = OversizedJobs(empty, backlog, mentions)
        self._small = (
            SmallNegotiator(empty, backlog, mentions)
            if is_in_scope(empty, pool.settings.job_attrs, jobs, mentions)
            else None
        )
        self._negotiator = Negotiator()
        self._memory = Memory()
        self._explained: Callable[[], Plan] = lambda: Plan(self._now)
        """Call it for the last plan with its reasons, which are worked out only when asked for."""
        self._refusals: dict[JobKey, str] = {}

    def run(self, name: str, progress: ProgressCallback | None = None) -> Run:
        while (now := self._next_moment()) is not None:
            self._now = now
            self._pass_time()
            if self._schedule.due == now:
                self._schedule.ran(now)
                self._cycle()
            if progress:
                progress(self._recorder.departed, self._total)
        self._give_up_on_the_rest()
        return self._recorder.run(name, self._capacity)

    def _next_moment(self) -> int | None:
        return earliest(
            self._next_event(), self._machine.next_deadline(), self._polls.first(), self._schedule.due
        )

    def _next_event(self) -> int | None:
        arrival = self._arrivals[0].arrives_at if self._arrivals else None
        return earliest(arrival, self._queue.exits.first(), self._gangs.deadlines.first())

    def _pass_time(self) -> None:
        now = self._now
        while self._arrivals and self._arrivals[0].arrives_at <= now:
            self._queue.submit(job := self._arrivals.popleft(), now)
            self._gangs.arrived(job, now)
            self._oversized.arrived(job)
            self._wake()
        while event := self._event_due():
            taken = self._handle(event)
            if any(isinstance(action, actions.Refused) for action in taken):
                self._wake()
            self._schedule.tick(now)
        for decided in self._gangs.review(now):
            self._handle(decided)
            self._wake()

    def _event_due(self) -> events.Event | None:
        if ending := next(self._queue.exits.take_due(self._now), None):
            return events.Exited(ending)
        if polled := next(self._polls.take_due(self._now), None):
            return events.Polled(polled)
        return events.TimePassed() if self._machine.next_deadline() == self._now else None

    def _handle(self, event: events.Event) -> list[actions.Action]:
        taken = self._machine.handle(event, self._now)
        for action in taken:
            self._queue.carry_out(action, self._now)
            self._gangs.note(action, self._now)
        for job in dict.fromkeys(filter(None, map(_job_in, (event, *taken)))):
            self._polls.plan(job, self._now, self._queue.exits.get(job))
        if any(isinstance(action, _WAKING) for action in taken):
            self._wake()
        return taken

    def _wake(self) -> None:
        self._active_at = self._now
        self._schedule.wake(self._now)

    def _cycle(self) -> None:
        queue, now = self._queue, self._now
        if not queue.idle and not self._cycle_skipper.reads_room_freed_at:
            self._update_accounts()
            self._recorder.note_dues(queue.usage(), now)
            return
        reserved = _reserved(self._memory)
        plan = self._negotiate()
        self._memory = plan.memory
        taken = self._handle(events.Planned(plan.matches, plan.evictions))
        self._refusals = {each.match.key: each.why for each in taken if isinstance(each, actions.Refused)}
        if self._refusals:
            self._update_accounts()
        self._recorder.note_shares(plan.shares, bool(queue.running), now)
        self._give_up_on_oversized()
        if len(taken) > len(self._refusals) or _reserved(plan.memory) != reserved:
            self._schedule.tick(now)
        elif queue.idle and self._schedule.due is None:
            known = plan, self._explained, self._queue.idle.kinds(), self._next_event(), self._active_at
            self._schedule.want(self._cycle_skipper.next_useful_cycle(*known))

    def _negotiate(self) -> Plan:
        memory = evolve(self._memory, in_flight=self._machine.in_flight())
        plan = self._small_cycle(memory) or self._engine_cycle(memory)
        for match in plan.matches:
            self._slot_sampler.use(match.slot)
        return plan

    def _small_cycle(self, memory: Memory) -> Plan | None:
        may_be_last = not (self._queue.running or self._arrivals)  # and so needs every reason
        if self._small is None or may_be_last or self._holds_oversized():
            return None
        small = self._small.negotiate(self._slots_shown(), self._now, memory, self._slot_sampler.weight)
        if small is None:
            return None

        def explained() -> Plan:
            if not small.had_openings:  # then no job waits for fair share
                return small.plan
            self._engine_cycle(memory)
            return self._explained()

        self._explained = explained
        return small.plan

    def _engine_cycle(self, memory: Memory) -> Plan:
        self._job_sampler.regroup({reservation.gang for reservation in memory.reservations})
        while True:
            jobs = [*(job.ad for job in self._job_sampler.jobs()), *self._queue.described.values()]
            slots, now, hidden = self._slots_shown(), self._now, self._slot_sampler.weight
            snapshot = Snapshot(slots, jobs, now, seed=now, memory=memory, unlisted_weight=hidden)
            plan, self._explained = self._negotiator.decide(snapshot, self._policy)
            if not self._shows_more(plan):
                return plan

    def _slots_shown(self) -> Sequence[ClassAd]:
        return self._slot_sampler.listed(self._machine.slot_ads(), len(self._queue.idle))

    def _shows_more(self, plan: Plan) -> bool:
        """If the plan may depend on jobs or slots that the shortcuts hid, show them and return True."""
        if self._job_sampler.refine(plan):
            return True
        if self._job_sampler.copied and not (plan.matches or self._queue.running or self._arrivals):
            self._job_sampler.show_all()  # this may be the last cycle, so its reasons must be exact
            return True
        may_be_last = self._slot_sampler.weight and not (self._queue.running or self._arrivals)
        if may_be_last and any(row.reason in _REFUSING for row in self._explained().unmatched):
            self._slot_sampler.list_all()  # these reasons state a number of slots
            return True
        return False

    def _update_accounts(self) -> None:
        """Bring user priorities up to date, which is all that a cycle does when no job waits."""
        usage, half_life = self._queue.usage(), self._policy.priority_halflife
        for match in self._machine.in_flight():
            usage[match.submitter] = usage.get(match.submitter, 0) + match.cost
        accounts = dict(self._memory.accounts)
        for name in sorted(accounts.keys() | usage.keys()):
            account = accounts.get(name, Account())
            if account.usage != usage.get(name, 0):
                accounts[name] = holding(aged(account, self._now, half_life), usage.get(name, 0), self._now)
        self._memory = evolve(self._memory, accounts=accounts)

    def _holds_oversized(self) -> bool:
        return self._cycle_skipper.steady and self._oversized.may_be_waiting()

    def _give_up(self, key: JobKey, reason: str, detail: str) -> None:
        self._queue.give_up(key, reason, f"{detail} {_BOUND_PODS_STAY}" if self._has_bound_pods else detail)

    def _give_up_on_oversized(self) -> None:
        """Give up on jobs that fit no slot. Slots never grow, and these jobs would slow every cycle."""
        for row in self._explained().unmatched if self._holds_oversized() else ():
            if row.reason is Reason.TOO_BIG:
                for key in (
                    JobKey(job, row.schedd) for job in row.jobs if job not in self._job_sampler.copied
                ):
                    if any(not job.needs_gang_search for job in self._queue.idle.alike(key)):
                        self._give_up(key, row.reason, row.detail)
                        self._schedule.wake(self._now)

    def _give_up_on_the_rest(self) -> None:
        for key, why in self._refusals.items():
            detail = f"Its match is refused when it claims the slot: {why}."
            self._give_up(key, Reason.SLOT_REQUIREMENTS, detail)
        for row in self._explained().unmatched if self._queue.idle else ():
            for job in row.jobs:
                self._give_up(JobKey(job, row.schedd), row.reason, row.detail)


def _job_in(happening: events.Event | actions.Action) -> JobKey | None:
    """Return the running job whose claim the event or action changes, if any."""
    match happening:
        case actions.Start(match):
            return match.key
        case actions.Retiring(record):
            return record.job
        case events.Polled(job) | events.Exited(job) | actions.Terminate(job) | actions.Spared(job):
            return job
    return None


def _reserved(memory: Memory) -> list[object]:
    return [(reservation.key, reservation.slots) for reservation in memory.reservations]
