"""Stores one event for each eviction, and updates it as the eviction proceeds."""

from attrs import evolve

from classads.ad import ClassAd
from negotiator.model.events import Evicted, EvictionOutcome
from negotiator.model.jobs import vo_of
from negotiator.pools.schedd.job_states import checkpointed_seconds
from negotiator.pools.startd.actions import EvictionRecord
from negotiator.store.events import EventLog
from negotiator.store.jobs import JobTable


class EvictionLog:
    def __init__(self, events: EventLog, jobs: JobTable) -> None:
        self._events = events
        self._jobs = jobs
        self._open = {(event.job, event.slot): (event_id, event) for event_id, event in events.retiring()}

    def retiring(self, record: EvictionRecord) -> None:
        """Record that a job is to be evicted. If it was already retiring, its event is updated."""
        self._store(self._event(record, EvictionOutcome.RETIRING))

    def evicted(self, record: EvictionRecord, victim: ClassAd | None) -> None:
        """Record that the job is gone. The work that it saved in a checkpoint is not lost."""
        saved = checkpointed_seconds(victim) * victim.number("CpusProvisioned", 0) if victim else 0
        record = evolve(record, lost_cpu_seconds=max(0, record.lost_cpu_seconds - saved))
        self._store(self._event(record, EvictionOutcome.EVICTED))

    def spared(self, job: str, slot: str, now: int) -> None:
        if (job, slot) in self._open:
            self._store(evolve(self._open[job, slot][1], outcome=EvictionOutcome.SPARED, ended_at=now))

    def _store(self, event: Evicted) -> None:
        key = event.job, event.slot
        if key in self._open:
            event_id, earlier = self._open.pop(key)
            self._events.amend(event_id, event := evolve(event, by_vo=event.by_vo or earlier.by_vo))
        else:
            [event_id] = self._events.add([event])
        if event.outcome is EvictionOutcome.RETIRING:
            self._open[key] = event_id, event

    def _event(self, record: EvictionRecord, outcome: EvictionOutcome) -> Evicted:
        return Evicted(
            record.decided_at,
            record.job.id,
            record.slot,
            record.submitter,
            record.by,
            record.reason,
            record.retires_at,
            record.by_submitter,
            record.rule,
            vo=_vo(self._jobs.get(record.job.id) if record.job.schedd != record.slot else None),
            by_vo=_vo(self._jobs.get(record.by or "")),
            retirement=record.retirement,
            outcome=outcome,
            ended_at=record.ended_at,
            lost_cpu_seconds=record.lost_cpu_seconds,
        )


def _vo(job: ClassAd | None) -> str | None:
    return None if job is None else vo_of(job)
