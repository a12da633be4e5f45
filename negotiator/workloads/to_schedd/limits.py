"""Warns of what a gang asks for that cannot be done in an HTCondor pool, and says what happens instead."""

from collections.abc import Iterator, Sequence

from classads.ad import ClassAd
from classads.nodes import literal
from negotiator.model.gang.members import as_member, gang_key, gang_of, role_of
from negotiator.model.gang.probe import READINESS_PROBE
from negotiator.model.jobs import is_parallel

_OF_A_KIND = ("gang", "gangname", "gangrole", "readinessprobe", "ready", "numapolicy")


def not_done_there(jobs: Sequence[ClassAd]) -> list[str]:
    kinds = {(job.signature(_OF_A_KIND), job.string("GangRole")): job for job in jobs if gang_key(job)}
    return list(dict.fromkeys(warning for job in kinds.values() for warning in _warnings(job)))


def _warnings(job: ClassAd) -> Iterator[str]:
    if is_parallel(job):
        if any(name in job for name in ("OnMemberFailure", "ScheduleTimeout", "TerminationDelay")):
            yield "the schedd runs a parallel job by its own rules, and ignores a gang's attributes"
        return
    gang = gang_of(job)
    job = as_member(job, role_of(job, gang))
    if any(role.desired_replicas or role.max_replicas not in (None, role.replicas) for role in gang.walk()):
        yield f"gang {gang.name} will not be scaled: only its owner can add jobs to a schedd's queue"
    if READINESS_PROBE in job:
        yield f"a startd runs no readiness probe, so a member of gang {gang.name} is ready once it runs"
    if job.expr("Ready") not in (None, literal(True), literal(False)):
        yield (
            f"gang {gang.name} has a Ready expression, but `negotiator report` does not reach a schedd:"
            " set what it reads with condor_chirp set_job_attr"
        )
    if job.string("NumaPolicy", "none").lower() != "none":
        yield f"the members of gang {gang.name} are placed by NUMA node, but not bound to it"
