"""Read a job's id, owner, status and schedd from its ad."""

from enum import IntEnum
from typing import NamedTuple

from classads.ad import ClassAd

DEFAULT_REQUIREMENTS = (
    "(RequestCpus > TARGET.Cpus || RequestMemory > TARGET.Memory"
    " || RequestGPUs > (TARGET.GPUs ?: 0)) isnt true"
)
"""Of a lone job that states none: any slot that is not known to be too small."""

PRIORITY_KEYS = ("prejobprio1", "prejobprio2", "jobprio", "postjobprio1", "postjobprio2")
SCHEDD_ORDER = "ScheddOrder"
"""Keeps a submitter's jobs in their schedd's order. Higher goes first, and it outranks `JobPrio`."""

ROOT_GROUP = "<none>"  # holds the submitters who have no accounting group


class JobStatus(IntEnum):
    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5


class Universe(IntEnum):
    VANILLA = 5
    SCHEDULER = 7
    GRID = 9
    JAVA = 10
    PARALLEL = 11
    LOCAL = 12


class JobKey(NamedTuple):
    """Identifies a job in the whole pool. An id alone is unique only within one schedd."""

    id: str
    schedd: str | None = None


def job_id(job: ClassAd) -> str:
    return f"{job.integer('ClusterId', 0)}.{job.integer('ProcId', 0)}"


def cluster_of(job: str) -> str:
    """`7`, for the id `7.0`."""
    return job.partition(".")[0]


def id_order(job: str) -> tuple[int, ...]:
    """A sort key under which `7.2` comes before `7.10`."""
    return tuple(map(int, job.replace("+", ".").split(".")))


def schedd_of(ad: ClassAd) -> str | None:
    """The schedd of a job, or of the job that a claimed slot runs."""
    return ad.string("GlobalJobId", "").partition("#")[0] or None


def job_key(job: ClassAd) -> JobKey:
    return JobKey(job_id(job), schedd_of(job))


def is_idle(job: ClassAd) -> bool:
    return job.integer("JobStatus", JobStatus.IDLE) == JobStatus.IDLE


def is_parallel(job: ClassAd) -> bool:
    return job.integer("JobUniverse") == Universe.PARALLEL


def needs_slot(job: ClassAd) -> bool:
    """Whether the job runs on a slot. A schedd runs the jobs of three universes by other means."""
    return job.integer("JobUniverse") not in (Universe.SCHEDULER, Universe.GRID, Universe.LOCAL)


def user_of(job: ClassAd, domain: str) -> str:
    """`owner@domain`; the domain is used only where the ad names none."""
    user = job.string("User") or job.string("Owner") or "unknown"
    return user if "@" in user or not domain else f"{user}@{domain}"


def submitter_of(job: ClassAd, domain: str) -> str:
    """The account that a job is charged to."""
    user = user_of(job, domain)
    group = job.string("AccountingGroup")
    if not group:
        return user
    _, at, user_domain = user.partition("@")
    return group if "@" in group else f"{group}{at}{user_domain}"


def vo_of(job: ClassAd) -> str:
    named = job.string("VO") or job.string("x509UserProxyVOName")
    group = job.string("AcctGroup") or job.string("AccountingGroup", "").rpartition(".")[0]
    return named or group.partition(".")[0] or user_of(job, "").partition("@")[0]
