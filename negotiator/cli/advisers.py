"""Who answers `admit` and `why`: the daemon, or the same code run here on files or a real pool."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, cast

import click

from classads.ad import ClassAd
from negotiator.api.client import Client
from negotiator.api.messages import AssessmentRow, ExplanationRow
from negotiator.cli.options.job_files import JobFile
from negotiator.cli.options.live_pool import LivePool
from negotiator.cli.options.pool_files import PoolFiles

if TYPE_CHECKING:
    from negotiator.model.snapshot import Snapshot

_PATIENT_SECONDS = 30  # longer than the daemon's limit, as nobody else waits for this process


class DaemonAdviser:
    def __init__(self, state: str | None) -> None:
        self._client = Client(state)

    def admit(self, file: JobFile, admission: str | None) -> AssessmentRow:
        info = self._client.info()
        return self._client.admit(
            file.read(info["manifest_knobs"], owner=info["caller"], slots=self._client.slots),
            admission=admission,
        )

    def why(self, *names: str) -> list[ExplanationRow]:
        return self._client.why(*names)

    def terms(self) -> ClassAd:
        return self._client.site()


class LocalAdviser:
    def __init__(self, files: PoolFiles) -> None:
        self._files = files
        self._policy = policy = files.policy()
        is_limited = policy.is_set("NEGOTIATOR_ADMISSION_TIMEOUT")
        self._seconds = policy.negotiator_admission_timeout if is_limited else _PATIENT_SECONDS

    def admit(self, file: JobFile, admission: str | None) -> AssessmentRow:
        from negotiator.advice.admission import assess
        from policies.admission import Admission
        from policies.manifests import manifest_knobs

        knobs, has_other_jobs = manifest_knobs(self._policy), bool(self._snapshot.jobs)
        jobs = self._as_queued(
            file.read(knobs, slots=lambda: self._snapshot.slots, has_other_jobs=has_other_jobs)
        )
        mode = self._policy.admission(None if admission is None else Admission(admission))
        return cast(AssessmentRow, _as_json(assess(jobs, self._snapshot, self._policy, mode, self._seconds)))

    def why(self, *names: str) -> list[ExplanationRow]:
        from negotiator.advice.why.inquiry import Evidence, Inquiry
        from negotiator.advice.why.lookup import explain
        from negotiator.model.job_lookup import JobName, needs_queues
        from negotiator.model.snapshot import Snapshot

        files, evidence, snapshot = self._files, Evidence(), None
        if files.pool and not files.job_files:
            pool = LivePool(files.pool)
            schedds, has_negotiator = pool.look_up(
                list(filter(None, map(JobName.parse, names))), self._policy
            )
            evidence = Evidence(schedds=schedds, has_negotiator=has_negotiator)
            if not needs_queues(names, schedds):
                snapshot = Snapshot(pool.slots(), (), int(time.time()))
        inquiry = Inquiry(snapshot or self._snapshot, self._policy, evidence)
        return [cast(ExplanationRow, _as_json(each)) for each in explain(inquiry, names, self._seconds)]

    def terms(self) -> ClassAd:
        from negotiator.advice.site import describe_site

        return describe_site("", self._snapshot, self._policy)

    @cached_property
    def _snapshot(self) -> Snapshot:
        from attrs import evolve

        files, snapshot = self._files, self._files.snapshot(self._policy).job_by_job()
        if not files.pool or files.slot_files:
            return snapshot
        # A snapshot has only the attributes that queued jobs read.
        return evolve(snapshot, slots=LivePool(files.pool).slots())

    def _as_queued(self, ads: Sequence[ClassAd]) -> list[ClassAd]:
        """As if each ad's own `Owner` had submitted it, or else this user."""
        from negotiator.model.jobs import user_of
        from negotiator.pools.schedd.callers import Caller
        from negotiator.pools.schedd.submission import Submission

        snapshot, me = self._snapshot, ClassAd({"Owner": Caller.of(os.getuid()).name})
        jobs: list[ClassAd] = []
        for user, group in (
            groupby(ads, lambda ad: user_of(me.updated(ad), self._policy.uid_domain)) if ads else [("", ())]
        ):
            name, _, domain = user.partition("@")
            own = list(group)
            submission = Submission(Caller(os.getuid(), name), domain, "", None, snapshot.now)
            jobs += submission.rehearsed(
                own, [*snapshot.jobs, *jobs], own[0].integer("ClusterId") if own else None
            )
        return jobs


def adviser_for(files: PoolFiles, state: str | None) -> DaemonAdviser | LocalAdviser:
    if files.slot_files or files.pool:
        return LocalAdviser(files)
    if files.job_files or files.policy_files or files.priorities_file or files.stock or files.now is not None:
        raise click.UsageError(
            "The daemon has its own jobs, policy and clock: these options need --slots or --pool."
        )
    return DaemonAdviser(state)


def _as_json(answer: object) -> object:
    """Exactly what would have come over the daemon's socket."""
    from attrs import asdict

    return json.loads(json.dumps(answer, default=asdict))
