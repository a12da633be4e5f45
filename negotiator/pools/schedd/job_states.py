"""How a job's ad changes as it moves through the queue, in the attributes of HTCondor's schedd."""

from enum import IntEnum, StrEnum

from classads.ad import ClassAd
from negotiator.model.jobs import JobStatus, is_idle
from negotiator.model.outcomes import OUTCOME, Outcome
from negotiator.pools.schedd.endings import HoldReason, JobExit
from negotiator.pools.startd.actions import Start

ASSIGNMENT = "Assignment"
GATED = "GangGated"  # a gang member has its slot, but its process waits for the others
PROBE_PASSED = "ReadinessProbePassed"  # present while a job with a readiness probe runs
_GIVEN = ("AssignedGPUs", "AssignedNumaNode")
_OF_THE_SLOT = ("RemoteHost", "RemoteSlotID", "MatchedSlot", "ShadowBday", *_GIVEN)
_OF_ONE_RUN = (*_OF_THE_SLOT, ASSIGNMENT, GATED, PROBE_PASSED, "CurrentMemoryUsage")
_VACATE_CODES = ("VacateReasonCode", "VacateReasonSubCode")
_OF_ONE_HOLD = ("HoldReason", "HoldReasonCode", "HoldReasonSubCode")


class Assignment(StrEnum):
    """What an advertiser should do about a job on its slot."""

    RUN = "run"
    TERMINATE = "terminate"
    KILL = "kill"


class HoldCode(IntEnum):
    UNSPECIFIED = 0
    USER_REQUEST = 1
    JOB_POLICY = 3
    JOB_POLICY_UNDEFINED = 5
    SUBMITTED_ON_HOLD = 15
    STARTD_HELD_JOB = 21
    SYSTEM_POLICY = 26
    JOB_DURATION_EXCEEDED = 46
    EXECUTE_DURATION_EXCEEDED = 47


def status_of(job: ClassAd) -> JobStatus:
    return JobStatus(job.integer("JobStatus", JobStatus.IDLE))


def is_placed(job: ClassAd) -> bool:
    """Whether the job occupies a slot. A held or removed job still does until its processes are gone."""
    return "remotehost" in job.layout.index


def is_stopping(job: ClassAd) -> bool:
    """Whether the job is idle again while its processes are still being stopped."""
    return is_placed(job) and is_idle(job)


def may_start(job: ClassAd | None) -> bool:
    return job is not None and is_idle(job) and not is_placed(job)


def is_halted(job: ClassAd) -> bool:
    """Whether the job must give up any slot that it has or waits for."""
    return status_of(job) is not JobStatus.RUNNING and not may_start(job)


def has_succeeded(job: ClassAd) -> bool:
    """Whether a job that has exited did so with status 0."""
    return job.integer("ExitCode") == 0


def started(job: ClassAd, start: Start, now: int) -> ClassAd:
    return launched(placed(job, start, now), now, advertised=start.advertised)


def placed(job: ClassAd, start: Start, now: int) -> ClassAd:
    """The job on its slot, before its process starts."""
    slot = start.slot_ad
    provisioned = {f"{name}Provisioned": slot.number(name, 0) for name in ("Cpus", "Memory", "Disk", "GPUs")}
    return _entering(job, JobStatus.RUNNING, now).updated(
        {
            "RemoteHost": start.slot,
            "RemoteSlotID": slot.integer("SlotID", 1),
            "MatchedSlot": start.match.slot,
            "CurrentHosts": 1,
            "LastMatchTime": now,
            "ShadowBday": now,
            "JobCurrentStartDate": now,
            "MachineAttrSlotWeight0": start.match.cost,
            **provisioned,
            **{name: slot[name] for name in _GIVEN if isinstance(slot.get(name), str | int)},
            **_counted(job, "NumJobMatches", "NumShadowStarts", "JobRunCount"),
        }
    )


def placed_again(job: ClassAd, before: ClassAd, now: int) -> ClassAd:
    """A gang member whose run has ended, back on the slot that it had `before`, and waiting to start."""
    own = {GATED: True, "CurrentHosts": 1, "JobCurrentStartDate": now, **_counted(job, "JobRunCount")}
    return _entering(job, JobStatus.RUNNING, now).updated(before.projected(_OF_THE_SLOT)).updated(own)


def launched(job: ClassAd, now: int, *, advertised: bool) -> ClassAd:
    """The job once its process has been started."""
    first = {"JobStartDate": now, "InitialWaitDuration": now - job.integer("QDate", now)}
    return (job.without(GATED) if GATED in job else job).updated(
        {
            "JobCurrentStartDate": now,
            "JobCurrentStartExecutingDate": now,
            **_counted(job, "NumJobStarts"),
            **({} if "JobStartDate" in job else first),
            **({ASSIGNMENT: Assignment.RUN.value} if advertised else {}),
        }
    )


def off_its_slot(job: ClassAd, ending: JobExit | None, now: int) -> ClassAd:
    """The job without its slot, and with the run that just ended added to its totals."""
    ran = float(max(0, now - job.integer("JobCurrentStartDate", now)))
    weighted = ran * job.number("MachineAttrSlotWeight0", 1)
    totals: dict[str, object] = {
        "LastRemoteHost": job.string("RemoteHost", ""),
        "CurrentHosts": 0,
        "LastRemoteWallClockTime": ran,
        "RemoteWallClockTime": job.number("RemoteWallClockTime", 0.0) + ran,
        "CumulativeSlotTime": job.number("CumulativeSlotTime", 0.0) + weighted,
    }
    if ending:
        for name, seconds in (("RemoteUserCpu", ending.user_cpu), ("RemoteSysCpu", ending.system_cpu)):
            totals[name] = round(seconds, 3)
            totals[f"Cumulative{name}"] = round(job.number(f"Cumulative{name}", 0.0) + seconds, 3)
        if ending.max_rss_kb:
            totals |= memory_attributes(ending.max_rss_kb)
        if ending.disk_kb:
            totals["DiskUsage"] = ending.disk_kb
    return job.without(*_OF_ONE_RUN).updated(totals)


def checkpointed(job: ClassAd, now: int) -> ClassAd:
    return job.updated({"JobLastCheckpointTime": now})


def checkpointed_seconds(job: ClassAd) -> int:
    """How much of its latest run the job has saved in a checkpoint."""
    return max(0, job.integer("JobLastCheckpointTime", 0) - job.integer("JobCurrentStartDate", 0))


def memory_attributes(peak_resident_kb: int) -> dict[str, int]:
    megabytes = -(-peak_resident_kb // 1024)
    return {"ResidentSetSize": peak_resident_kb, "ImageSize": peak_resident_kb, "MemoryUsage": megabytes}


def exited(job: ClassAd, ending: JobExit) -> ClassAd:
    ran = job.number("LastRemoteWallClockTime", 0.0)
    how = {"ExitCode": ending.code} if ending.signal is None else {"ExitSignal": ending.signal}
    return job.without("ExitCode", "ExitSignal").updated(
        {
            **how,
            "ExitBySignal": ending.signal is not None,
            "CommittedTime": job.integer("CommittedTime", 0) + int(ran),
            **_counted(job, "NumJobCompletions"),
        }
    )


def completed(job: ClassAd, now: int) -> ClassAd:
    outcome = Outcome.COMPLETED if has_succeeded(job) else Outcome.FAILED
    return _entering(job, JobStatus.COMPLETED, now).updated({"CompletionDate": now, OUTCOME: outcome.value})


def requeued(job: ClassAd, now: int) -> ClassAd:
    return _entering(job, JobStatus.IDLE, now)


def vacated(job: ClassAd, why: str, now: int, codes: tuple[int, int] | None = None) -> ClassAd:
    """`codes` are those of the hold that the job's slot asked for, if it did."""
    notes = {"VacateReason": why, "LastVacateTime": now, **_counted(job, "NumVacates")}
    job = job.without(*_VACATE_CODES) if _VACATE_CODES[0] in job else job
    return requeued(job, now).updated(notes | dict(zip(_VACATE_CODES, codes or (), strict=False)))


def never_started(job: ClassAd, now: int) -> ClassAd:
    """A job whose process could not be made, through no fault of its own. The attempt is not counted."""
    return requeued(job, now).updated({"NumJobStarts": job.integer("NumJobStarts", 1) - 1})


def held(job: ClassAd, hold: HoldReason, now: int) -> ClassAd:
    notes = dict(zip(_OF_ONE_HOLD, (hold.reason, int(hold.code), hold.subcode), strict=True))
    return _entering(job, JobStatus.HELD, now).updated({**notes, **_counted(job, "NumHolds")})


def released(job: ClassAd, why: str, now: int) -> ClassAd:
    return _entering(job, JobStatus.IDLE, now).updated({"ReleaseReason": why})


def removed(job: ClassAd, why: str, now: int, outcome: Outcome = Outcome.REMOVED) -> ClassAd:
    return _entering(job, JobStatus.REMOVED, now).updated({"RemoveReason": why, OUTCOME: outcome.value})


def _entering(job: ClassAd, status: JobStatus, now: int) -> ClassAd:
    before = status_of(job)
    if before is JobStatus.HELD:
        job = job.without(*_OF_ONE_HOLD).updated({f"Last{name}": job.get(name) for name in _OF_ONE_HOLD})
    return job.updated({"JobStatus": int(status), "LastJobStatus": int(before), "EnteredCurrentStatus": now})


def _counted(job: ClassAd, *counters: str) -> dict[str, int]:
    return {name: job.integer(name, 0) + 1 for name in counters}
