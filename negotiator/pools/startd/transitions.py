"""The state changes of claims and bookings, from which the handling of every event is built.

A claim goes Busy -> Retiring -> Vacating (SIGTERM) -> Killing (SIGKILL) -> gone. Only Retiring can be
undone.
"""

from attrs import define, evolve, field

from classads.ad import ClassAd
from classads.nodes import literal
from classads.unparser import unparse_plainly
from classads.values import is_true
from negotiator.model.jobs import JobKey
from negotiator.model.plan import Cause
from negotiator.pools.startd import actions
from negotiator.pools.startd.ads import claim_ad, job_attributes
from negotiator.pools.startd.devices import choose_devices
from negotiator.pools.startd.events import StartdSettings
from negotiator.pools.startd.gang_cascade import falling_with
from negotiator.pools.startd.policy import StartdPolicy, review, wanted_hold
from negotiator.pools.startd.registry import Registry
from negotiator.pools.startd.state import (
    Activity,
    Claim,
    EvictionNotice,
    HeldResources,
    RetirementTerms,
    Slot,
)

_OF_AN_EARLIER_RUN = ("MemoryUsage", "ResidentSetSize", "CpusUsage")
_PUBLISHED_USAGE = (*_OF_AN_EARLIER_RUN, "DiskUsage")


@define
class Transitions:
    """Changes the registry for one event, and collects the resulting actions in `done`."""

    registry: Registry
    now: int
    done: list[actions.Action] = field(factory=list)

    @property
    def settings(self) -> StartdSettings:
        return self.registry.settings

    # Claims

    def start(self, slot_name: str, hold: HeldResources) -> None:
        slot, match = self.registry.slots[slot_name], hold.match
        claim = Claim(
            name=slot.next_claim_name(),
            job=match.key,
            ad=_as_running(match.ad, self.now),
            submitter=match.submitter,
            resources=hold.takes,
            started_at=self.now,
            terms=RetirementTerms(self.now),
            activity_since=self.now,
            rank=hold.rank,
            attributes=job_attributes(match, self._copied_attributes(slot), self.now),
            devices=choose_devices(slot, hold, self.now),
        )
        self.registry.put(evolve(slot, claims=(*slot.claims, claim)))
        ad = claim_ad(slot, claim)
        self.done.append(actions.Start(match, claim.name, ad, slot.advertised))
        self._review(slot, claim, ad)

    def measured(self, job: JobKey, usage: ClassAd) -> None:
        _, claim = self.registry.locate(job)
        shown = usage.projected(_PUBLISHED_USAGE).updated({"CondorLoadAvg": usage.number("CpusUsage", 0.0)})
        claim = evolve(claim, ad=claim.ad.updated(usage), attributes=claim.attributes.updated(shown))
        self.registry.put_claim(claim)
        self.review(job)

    def review(self, job: JobKey) -> None:
        """Evaluate the slot's policy for a job again, and evict or kill the job if the policy now says so."""
        slot, claim = self.registry.locate(job)
        if not (claim.foreign or claim.activity is Activity.KILLING):
            self._review(slot, claim, claim_ad(slot, claim))

    def _review(self, slot: Slot, claim: Claim, ad: ClassAd) -> None:
        if claim.activity is Activity.VACATING:
            self._review_vacating(slot, claim, StartdPolicy(ad, claim.ad, self.now))
            return
        terms, preempt = review(ad, claim.ad, claim.started_at, self.now)
        if terms != claim.terms:
            self.registry.put_claim(evolve(claim, terms=terms))
        if preempt and claim.notice is None:
            rule = f"PREEMPT is true: {unparse_plainly(ad.expr('PREEMPT') or literal(True))}"
            reason, subcode = wanted_hold(ad, claim.ad, self.now)
            notice = EvictionNotice(Cause.POLICY, rule, self.now, hold_reason=reason, hold_subcode=subcode)
            self.give_notice(claim.job, notice)

    def give_notice(self, job: JobKey, notice: EvictionNotice) -> None:
        """Start to evict a job. An earlier notice stays, unless it is revocable and this one is not."""
        _, claim = self.registry.locate(job)
        firmer = claim.notice is None or (claim.notice.revocable and not notice.revocable)
        if claim.signalled_at is None and firmer:
            self.registry.put_claim(evolve(claim, notice=notice).doing(Activity.RETIRING, self.now))
            self.review(job)
            self.done.append(actions.Retiring(_record(self.registry.locate(job)[1])))

    def cancel(self, job: JobKey) -> None:
        """Stop a removed or held job. It gets its vacate time, but no retirement."""
        slot, claim = self.registry.locate(job)
        claim = evolve(claim, cancelled=True)
        if claim.signalled_at is None:
            if claim.notice:
                self.done.append(actions.Spared(job, claim.name))
            no_retirement = evolve(claim.terms, retires_at=min(self.now, claim.terms.retires_at))
            claim = self._signal(slot, evolve(claim, notice=None, terms=no_retirement))
        self.registry.put_claim(claim)
        self.review(job)

    def advance(self, job: JobKey) -> None:
        """Send the claim's next signal if it is due, or give up on an advertiser that confirms no kill."""
        slot, claim = self.registry.locate(job)
        due = self.due_at(slot, claim)
        if due is None or due > self.now:
            return
        if claim.activity is Activity.KILLING:
            self.end(job, lost="its advertiser did not confirm the kill")
        else:
            self.registry.put_claim(self._signal(slot, claim))
            self.review(job)

    def due_at(self, slot: Slot, claim: Claim) -> int | None:
        match claim.activity:
            case Activity.RETIRING:
                return claim.terms.signal_at
            case Activity.VACATING:
                return claim.terms.kill_at(claim.activity_since)
            case Activity.KILLING if slot.advertised:
                return claim.activity_since + self.settings.killing_timeout
        return None

    def end(
        self, job: JobKey, *, lost: str | None = None, unprompted: bool = False, at: int | None = None
    ) -> None:
        """Remove a job's claim. The job exited, or else `lost` says why it must be requeued.

        An `unprompted` exit is no eviction, whatever signal was on its way. `at` is its time, if not now.
        """
        slot, claim = self.registry.locate(job)
        claim, at = evolve(claim, signalled_at=None) if unprompted else claim, self.now if at is None else at
        self.registry.put(slot.without_claim(job, self.now))
        self._stop_waiting_for(job, evicted=claim.signalled_at is not None)
        hold: tuple[str | None, int] = None, 0
        if claim.notice and claim.signalled_at is not None:
            work = float(claim.resources.get("cpus", 1) * max(0, at - claim.started_at))
            record = evolve(_record(claim), ended_at=at, lost_cpu_seconds=work)
            self.done.append(actions.EvictionEnded(record))
            lost = f"evicted: {record.rule or record.reason}"
            hold = claim.notice.hold_reason, claim.notice.hold_subcode
        elif claim.notice:
            self.done.append(actions.Spared(job, claim.name))
        if claim.cancelled:
            self.done.append(actions.Stopped(job, claim.name))
        elif not claim.foreign:
            name = claim.name
            self.done.append(actions.Requeue(job, name, lost, *hold) if lost else actions.Finished(job, name))
        if claim.notice and claim.notice.cause is Cause.POLICY and claim.signalled_at is not None:
            for member in falling_with(self.registry, claim.ad):
                rule = f"its gang falls below its minimum without {job.id}"
                self.give_notice(member.job, EvictionNotice(Cause.GANG, rule, self.now))

    def _review_vacating(self, slot: Slot, claim: Claim, policy: StartdPolicy) -> None:
        if is_true(policy.of_slot("KILL")):
            self.registry.put_claim(self._signal(slot, claim))
        elif policy.read_clock != claim.terms.read_clock:
            self.registry.put_claim(evolve(claim, terms=evolve(claim.terms, read_clock=policy.read_clock)))

    def _signal(self, slot: Slot, claim: Claim) -> Claim:
        if claim.signalled_at is None and claim.terms.graceful:
            self.done.append(actions.Terminate(claim.job, claim.name, slot.advertised))
            return claim.doing(Activity.VACATING, self.now)
        self.done.append(actions.Kill(claim.job, claim.name, slot.advertised))
        return claim.doing(Activity.KILLING, self.now)

    def _copied_attributes(self, slot: Slot) -> tuple[str, ...]:
        return tuple(name for name in self.settings.job_attrs if slot.ad.expr(name) is None)

    # Bookings

    def fulfil(self, key: JobKey) -> None:
        """Start a booking's jobs. If no victim had to be evicted, the rest of their gangs are spared."""
        booking = self.registry.bookings[key]
        for slot_name, hold in self._release(key):
            self.start(slot_name, hold)
        if not booking.has_evicted:
            self._spare_unwanted(booking.evicts)
            return
        for job in booking.evicts:
            _, claim = self.registry.locate(job)
            if claim.notice:
                self.registry.put_claim(evolve(claim, notice=evolve(claim.notice, revocable=False)))

    def drop(self, key: JobKey, why: str) -> None:
        """Refuse a booking's matches, and spare the jobs that were retiring only for it."""
        if key not in self.registry.bookings:
            return
        evicts = self.registry.bookings[key].evicts
        self.done.extend(actions.Refused(hold.match, why) for _, hold in self._release(key))
        self._spare_unwanted(evicts)

    def drop_all_on(self, slot_name: str, why: str) -> None:
        for hold in self.registry.slots[slot_name].holds:
            self.drop(hold.booking, why)

    def _stop_waiting_for(self, job: JobKey, *, evicted: bool) -> None:
        for booking in list(self.registry.bookings.values()):
            if job in booking.awaits or job in booking.evicts:
                left = evolve(booking, awaits=booking.awaits - {job}, evicts=booking.evicts - {job})
                self.registry.put_booking(evolve(left, has_evicted=booking.has_evicted or evicted))

    def _spare_unwanted(self, jobs: frozenset[JobKey]) -> None:
        for job in sorted(jobs, key=str):
            if not any(job in booking.evicts for booking in self.registry.bookings.values()):
                self._spare(job)
                self._drop_waiting_for(job)

    def _spare(self, job: JobKey) -> None:
        _, claim = self.registry.locate(job)
        if claim.notice and claim.notice.revocable and claim.signalled_at is None:
            self.registry.put_claim(evolve(claim, notice=None).doing(Activity.BUSY, self.now))
            self.done.append(actions.Spared(job, claim.name))
            self.review(job)

    def _drop_waiting_for(self, job: JobKey) -> None:
        if self.registry.locate(job)[1].activity is Activity.BUSY:
            for booking in list(self.registry.bookings.values()):
                if job in booking.awaits:
                    self.drop(booking.key, f"job {job.id} is no longer leaving")

    def _release(self, key: JobKey) -> list[tuple[str, HeldResources]]:
        released: list[tuple[str, HeldResources]] = []
        for name in self.registry.pop_booking(key).slots:
            slot = self.registry.slots[name]
            released.extend((name, hold) for hold in slot.holds if hold.booking == key)
            self.registry.put(slot.without_booking(key))
        return released

    # Slots

    def remove_slot(self, name: str, why: str) -> None:
        self.drop_all_on(name, why)
        for claim in self.registry.slots[name].claims:
            self.end(claim.job, lost=why)
        self.registry.remove(name)


def _as_running(job: ClassAd, now: int) -> ClassAd:
    """The job as its slot's rules see it when it starts."""
    if "lastremotehost" in job.layout.index or "cpususage" in job.layout.index:
        job = job.without(*_OF_AN_EARLIER_RUN)
    return job.updated({"JobState": "Running", "JobCurrentStartDate": now})


def _record(claim: Claim) -> actions.EvictionRecord:
    assert claim.notice is not None
    return actions.EvictionRecord(
        job=claim.job,
        slot=claim.name,
        submitter=claim.submitter,
        reason=claim.notice.cause,
        rule=claim.notice.rule,
        by=claim.notice.by,
        by_submitter=claim.notice.by_submitter,
        started_at=claim.started_at,
        decided_at=claim.notice.given_at,
        retires_at=claim.terms.retires_at,
    )
