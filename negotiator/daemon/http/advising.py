"""Prepares the daemon's state for admission control and `why`. Both run trial cycles on the request's
thread.
"""

from collections.abc import Sequence

from attrs import evolve

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.advice.admission import Assessment, Verdict, assess
from negotiator.daemon.http.routing import ApiRequest
from negotiator.daemon.service import Service
from negotiator.model.gang.members import gang_key
from negotiator.model.jobs import is_idle
from negotiator.model.snapshot import Snapshot
from negotiator.pools.schedd.callers import Denied
from negotiator.pools.schedd.submission import Submission
from policies.admission import Admission


def present(service: Service) -> Snapshot:
    """Return the pool as it is now, without disturbing a cycle that is running."""
    return service.pool.present(service.policy, service.memory.current).job_by_job()


def assess_submission(service: Service, call: ApiRequest, ads: Sequence[ClassAd]) -> Assessment:
    """Judge whether submitted jobs can run.

    Queued jobs that the last cycle left idle are left out of the trial, so that a long queue does not
    slow each submit.
    """
    policy, mode, snapshot = service.policy, admission_mode(service, call), present(service)
    waiting = service.cycles.last.waiting
    rivals = [job for job in snapshot.jobs if not is_idle(job) or not waiting.of(job) or gang_key(job)]
    schedd = service.pool.local.queue.schedd if service.pool.local else ""
    submission = Submission(call.caller, policy.uid_domain, schedd, call.text("directory"), snapshot.now)
    jobs = submission.rehearsed(ads, snapshot.jobs, call.integer("cluster"))
    return assess(jobs, evolve(snapshot, jobs=rivals), policy, mode, policy.negotiator_admission_timeout)


def admit_submission(
    service: Service, call: ApiRequest, ads: Sequence[ClassAd], *, may_insist: bool = False
) -> list[str]:
    """Return the warnings about a submission, or raise `Denied` if admission control rejects it."""
    if admission_mode(service, call) is Admission.OFF:
        return []
    assessment = assess_submission(service, call, ads)
    lines = [*assessment.reasons, *(f"fix: {fix}" for fix in assessment.fixes)]
    if assessment.verdict is Verdict.REJECT:
        if may_insist and service.policy.admission(Admission.WARN) is Admission.WARN:
            lines.append("If slots for it will come later, submit it with --admission warn.")
        raise Denied("\n  ".join(["nothing was submitted.", *lines]))
    return lines if assessment.verdict is Verdict.WARN else []


def admission_mode(service: Service, call: ApiRequest) -> Admission:
    asked = call.text("admission")
    if asked is not None and asked not in list(Admission):
        raise InputError(f"there is no admission {asked[:40]!r}", fix="use strict, warn or off")
    return service.policy.admission(None if asked is None else Admission(asked))
