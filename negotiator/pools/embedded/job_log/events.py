"""The events that a change to a job adds to its log, in the text that HTCondor's readers parse."""

import re
import time
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from classads.ad import ClassAd
from negotiator.model.jobs import JobStatus
from negotiator.pools.embedded.starter.child.messages import CANNOT_TRANSFER_INPUT
from negotiator.pools.embedded.starter.transfer import is_sandboxed
from negotiator.pools.schedd.endings import HoldReason, JobExit
from negotiator.pools.schedd.job_states import ASSIGNMENT, GATED, is_placed, status_of

_HOST = "<127.0.0.1:0>"  # readers expect a daemon's address, and ours has none
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_LONGEST_REASON = 2000


class _Number(IntEnum):
    SUBMIT = 0
    EXECUTE = 1
    EVICTED = 4
    TERMINATED = 5
    IMAGE_SIZE = 6
    ABORTED = 9
    HELD = 12
    RELEASED = 13
    REMOTE_ERROR = 21
    FILE_TRANSFER = 40


class LogEvent(NamedTuple):
    number: int
    title: str
    lines: tuple[str, ...] = ()

    def text(self, job: ClassAd, now: int) -> str:
        name = f"{job.integer('ClusterId', 0):03}.{job.integer('ProcId', 0):03}.000"
        heading = f"{self.number:03} ({name}) {time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(now))}"
        return "\n\t".join([f"{heading} {self.title}", *self.lines]) + "\n...\n"


SUBMITTED = LogEvent(_Number.SUBMIT, f"Job submitted from host: {_HOST}")
OUTPUT_TRANSFER = tuple(
    LogEvent(_Number.FILE_TRANSFER, f"{step} transferring output files") for step in ("Started", "Finished")
)
_INPUT_STARTED = LogEvent(_Number.FILE_TRANSFER, "Started transferring input files")
_INPUT_FINISHED = LogEvent(_Number.FILE_TRANSFER, "Finished transferring input files")


def staged(job: ClassAd) -> tuple[LogEvent, ...]:
    """The events of a job whose inputs have reached its sandbox."""
    return _INPUT_FINISHED, _executing(job)


def between(before: ClassAd, job: ClassAd, ending: JobExit | None, *, by_rule: bool) -> Iterator[LogEvent]:
    """`ending` is given if a run has just ended. A hold or removal `by_rule` is logged with no eviction."""
    was, status = status_of(before), status_of(job)
    if _has_grown("NumJobStarts", before, job):
        yield _INPUT_STARTED if is_sandboxed(job) and ASSIGNMENT not in job else _executing(job)
    if is_placed(before) and GATED not in before:
        if was is JobStatus.RUNNING and _has_grown("MemoryUsage", before, job):
            yield _image_size(job)
        was_vacated = was is JobStatus.IDLE and before.integer("LastJobStatus") == JobStatus.RUNNING
        if not is_placed(job) and (was is JobStatus.RUNNING or was_vacated):
            yield from _end_of_run(before, job, ending)
        elif was is JobStatus.RUNNING and status in (JobStatus.HELD, JobStatus.REMOVED) and not by_rule:
            yield _evicted(job, _text(job, "HoldReason" if status is JobStatus.HELD else "RemoveReason"))
    if status is JobStatus.HELD and _has_grown("NumHolds", before, job):
        codes = _codes(job.integer("HoldReasonCode", 0), job.integer("HoldReasonSubCode", 0))
        yield LogEvent(_Number.HELD, "Job was held.", (_text(job, "HoldReason"), codes))
    elif status is JobStatus.REMOVED and was is not JobStatus.REMOVED:
        yield LogEvent(_Number.ABORTED, "Job was aborted.", (_text(job, "RemoveReason"),))
    elif status is JobStatus.IDLE and was is JobStatus.HELD:
        yield LogEvent(_Number.RELEASED, "Job was released.", (_text(job, "ReleaseReason"),))


def _end_of_run(before: ClassAd, job: ClassAd, ending: JobExit | None) -> Iterator[LogEvent]:
    failure = ending.failure if ending else None
    if failure and failure.code == CANNOT_TRANSFER_INPUT:
        yield _INPUT_FINISHED
    if ending and ending.transferred:
        yield from OUTPUT_TRANSFER
    if not failure and _has_grown("NumVacates", before, job) and (code := job.integer("VacateReasonCode")):
        failure = HoldReason(_text(job, "VacateReason"), code, job.integer("VacateReasonSubCode", 0))
    if failure:
        reason, slot = _one_line(failure.reason), _text(job, "LastRemoteHost")
        codes = _codes(failure.code, failure.subcode)
        yield LogEvent(_Number.REMOTE_ERROR, f"Error from starter on {slot}:", (reason, codes))
        yield _evicted(job, reason)
    elif not _has_grown("NumJobCompletions", before, job):
        yield _evicted(job, _text(job, "VacateReason"))
    elif status_of(job) is JobStatus.COMPLETED:
        totals = _cpu_times(job, "Cumulative", "Total")
        lines = *_exit_status(job), *_cpu_times(job), *totals, *_bytes("Run"), *_bytes("Total")
        yield LogEvent(_Number.TERMINATED, "Job terminated.", (*lines, *_resources(job)))
    elif status_of(job) is JobStatus.IDLE:
        lines = "(0) Job terminated and was requeued", *_cpu_times(job), *_bytes("Run"), *_exit_status(job)
        yield LogEvent(_Number.EVICTED, "Job was evicted.", (*lines, "The job is to run again"))


def _executing(job: ClassAd) -> LogEvent:
    return LogEvent(
        _Number.EXECUTE, f"Job executing on host: {_HOST}", (f"SlotName: {_text(job, 'RemoteHost')}",)
    )


def _image_size(job: ClassAd) -> LogEvent:
    resident = job.integer("ResidentSetSize", 0)
    memory = f"{job.integer('MemoryUsage', 0)}  -  MemoryUsage of job (MB)"
    lines = memory, f"{resident}  -  ResidentSetSize of job (KB)"
    return LogEvent(_Number.IMAGE_SIZE, f"Image size of job updated: {resident}", lines)


def _evicted(job: ClassAd, reason: str) -> LogEvent:
    lines = "(0) CPU times", *_cpu_times(job), *_bytes("Run"), f"Reason: {reason}"
    return LogEvent(_Number.EVICTED, "Job was evicted.", lines)


def _exit_status(job: ClassAd) -> tuple[str, ...]:
    if job.flag("ExitBySignal"):
        return f"(0) Abnormal termination (signal {job.integer('ExitSignal', 0)})", "(0) No core file"
    return (f"(1) Normal termination (return value {job.integer('ExitCode', 0)})",)


def _cpu_times(job: ClassAd, prefix: str = "", span: str = "Run") -> tuple[str, str]:
    user, system = (_duration(job.number(f"{prefix}Remote{kind}Cpu", 0)) for kind in ("User", "Sys"))
    return (
        f"\tUsr {user}, Sys {system}  -  {span} Remote Usage",
        f"\tUsr {_duration(0)}, Sys {_duration(0)}  -  {span} Local Usage",
    )


def _bytes(span: str) -> tuple[str, str]:
    """No byte crosses a network."""
    return f"0  -  {span} Bytes Sent By Job", f"0  -  {span} Bytes Received By Job"


def _resources(job: ClassAd) -> Iterator[str]:
    yield "Partitionable Resources :    Usage  Request Allocated "
    for name, unit in (("Cpus", ""), ("Disk", " (KB)"), ("Memory", " (MB)")):
        numbers = map(job.number, (f"{name}Usage", f"Request{name}", f"{name}Provisioned"))
        figures = ("" if number is None else f"{number:.12g}" for number in numbers)
        yield "   {:<20} : {:>8} {:>8} {:>9} ".format(name + unit, *figures)


def _duration(seconds: float) -> str:
    days, rest = divmod(int(seconds) if 0 <= seconds < 2**40 else 0, 86400)
    return f"{days} {time.strftime('%H:%M:%S', time.gmtime(rest))}"


def _codes(code: int, subcode: int) -> str:
    return f"Code {code} Subcode {subcode}"


def _has_grown(name: str, before: ClassAd, job: ClassAd) -> bool:
    return job.number(name, 0) > before.number(name, 0)


def _text(job: ClassAd, name: str) -> str:
    return _one_line(job.string(name) or "Reason unspecified")


def _one_line(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(" ", text[:_LONGEST_REASON])
