"""The tables of `q` and `history`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from posixpath import basename

from classads.ad import ClassAd
from negotiator.cli.views.table import TableColumn, View, right, table
from negotiator.cli.views.times import elapsed, moment
from negotiator.model.jobs import JobStatus, job_id
from negotiator.model.outcomes import OUTCOME

_STATUS_LETTERS = {1: "I", 2: "R", 3: "X", 4: "C", 5: "H", 6: ">", 7: "S"}
_UNIVERSES = {5: "Vanilla", 7: "Scheduler", 9: "Grid", 10: "Java", 11: "Parallel", 12: "Local", 13: "VM"}
_SUSPENDED = 7

_OWNER = TableColumn("OWNER", 14)
_WHOSE = (TableColumn(" ID"), _OWNER)
_SUBMITTED = right("SUBMITTED", 11)
_RUN_TIME = right("RUN_TIME", 12)
_TIMES = ("QDate", "ShadowBday", "JobCurrentStartDate", "RemoteWallClockTime")
_ENDING = ("ExitCode", "ExitBySignal", "ExitSignal", OUTCOME)
_COMMAND = ("Cmd", "Args", "Arguments", "JobDescription")


def totals_line(whose: str, counts: Counter[int]) -> str:
    """How many jobs there are, from their counts by status."""
    shown = (JobStatus.COMPLETED, JobStatus.REMOVED, JobStatus.IDLE, JobStatus.RUNNING, JobStatus.HELD)
    parts = ", ".join(f"{counts[status]} {status.name.lower()}" for status in shown)
    return f"Total for {whose}: {counts.total()} jobs; {parts}, {counts[_SUSPENDED]} suspended"


def status_counts(jobs: Sequence[ClassAd]) -> Counter[int]:
    return Counter(_status(job) for job in jobs)


def _batches(jobs: Sequence[ClassAd], now: int) -> list[str]:
    batches = defaultdict(list)
    for job in jobs:
        name = job.string("JobBatchName") or f"ID: {job.integer('ClusterId', 0)}"
        batches[job.string("Owner", ""), name].append(job)
    shown = {JobStatus.RUNNING: "RUN ", JobStatus.IDLE: "IDLE"}
    if not jobs or status_counts(jobs)[JobStatus.HELD]:
        shown[JobStatus.HELD] = "HOLD"
    columns = [TableColumn("OWNER"), TableColumn("BATCH_NAME", 11), _SUBMITTED]
    columns += [
        *(right(heading, 6) for heading in ("DONE", *shown.values(), "TOTAL")),
        TableColumn("JOB_IDS"),
    ]
    by_owner = sorted(batches.items(), key=lambda batch: batch[0][0])
    return table(columns, ([*names, *_batch_row(members, list(shown))] for names, members in by_owner))


def _batch_row(jobs: Sequence[ClassAd], statuses: Sequence[JobStatus]) -> list[object]:
    counts = status_counts(jobs)
    sizes = {job.integer("ClusterId"): job.integer("TotalSubmitProcs", 0) for job in jobs}
    total = max(sum(sizes.values()), len(jobs))
    made = {job.integer("ClusterId"): job.integer("JobMaterializeNextProcId") for job in jobs}
    to_come = sum(max(0, sizes[cluster] - count) for cluster, count in made.items() if count is not None)
    done = max(0, total - to_come - len(jobs)) + counts[JobStatus.COMPLETED]
    ids = job_id(jobs[0])
    if len(jobs) > 1:
        ids += f"-{jobs[-1].integer('ProcId', 0)}" if len(sizes) == 1 else f" ... {job_id(jobs[-1])}"
    numbers = (done, *(counts[status] for status in statuses), total)
    return [_submitted(jobs[0]), *(number or "_" for number in numbers), ids]


def _each_job(jobs: Sequence[ClassAd], now: int) -> list[str]:
    columns = [
        *_WHOSE,
        _SUBMITTED,
        _RUN_TIME,
        TableColumn("ST"),
        TableColumn("PRI"),
        right("SIZE"),
        TableColumn("CMD"),
    ]
    rows = (
        [*_whose(job), *_times(job, now), _letter(job), job.integer("JobPrio", 0), _size(job), _command(job)]
        for job in jobs
    )
    return table(columns, rows)


def _running(jobs: Sequence[ClassAd], now: int) -> list[str]:
    rows = ([*_whose(job), *_times(job, now), job.string("RemoteHost", "")] for job in jobs)
    return table([*_WHOSE, _SUBMITTED, _RUN_TIME, TableColumn("HOST(S)")], rows)


def _held(jobs: Sequence[ClassAd], now: int) -> list[str]:
    def row(job: ClassAd) -> list[str]:
        subcode = job.integer("HoldReasonSubCode")
        code = f"{job.integer('HoldReasonCode', 0):4}" + ("" if subcode is None else f"/{subcode}")
        return [*_whose(job), moment(job.number("EnteredCurrentStatus")), code, job.string("HoldReason", "")]

    columns = [*_WHOSE, TableColumn("HELD_SINCE", 11), TableColumn("CODE/SUB"), TableColumn("HOLD_REASON")]
    return table(columns, map(row, jobs))


def _idle(jobs: Sequence[ClassAd], now: int) -> list[str]:
    def row(job: ClassAd) -> list[object]:
        universe = _UNIVERSES.get(job.integer("JobUniverse", 5), "Unknown")
        numbers = (job.number(name, 0) for name in ("RequestCpus", "RequestMemory", "NumJobStarts"))
        last_host = job.string("LastRemoteHost", "undefined")
        return [*_whose(job), universe, *numbers, last_host, job.string("IdleReason", "")]

    numbers = [right("CPUS"), right("MEMORY"), right("STARTS")]
    columns = [*_WHOSE, TableColumn("UNIVERSE", 9), *numbers, TableColumn("LAST_HOST"), TableColumn("REASON")]
    return table(columns, map(row, jobs))


def _finished(jobs: Sequence[ClassAd], now: int) -> list[str]:
    def row(job: ClassAd) -> list[str]:
        completed = moment(job.number("CompletionDate"))
        return [
            job_id(job),
            job.string("Owner", ""),
            *_times(job, now),
            _letter(job),
            completed,
            _ending(job),
            _command(job),
        ]

    columns = [TableColumn(" ID", 12), _OWNER, _SUBMITTED, right("RUN_TIME  ", 12), TableColumn("ST")]
    return table([*columns, right("COMPLETED", 11), TableColumn("ENDED"), TableColumn("CMD")], map(row, jobs))


def _ending(job: ClassAd) -> str:
    if _status(job) != JobStatus.COMPLETED:
        return job.string(OUTCOME) or "removed"
    if job.flag("ExitBySignal"):
        return f"signal {job.integer('ExitSignal', '?')}"
    return f"exit {job.integer('ExitCode', '?')}"


def _status(job: ClassAd) -> int:
    return job.integer("JobStatus", JobStatus.IDLE)


def _letter(job: ClassAd) -> str:
    return _STATUS_LETTERS.get(_status(job), "?")


def _whose(job: ClassAd) -> tuple[str, str]:
    return f"{job.integer('ClusterId', 0):4}.{job.integer('ProcId', 0):<3}", job.string("Owner", "")


def _submitted(job: ClassAd) -> str:
    return moment(job.number("QDate"))


def _times(job: ClassAd, now: int) -> tuple[str, str]:
    """When it was submitted, and how long it has run: in this run if it is running, else in all."""
    started = job.number("ShadowBday") or job.number("JobCurrentStartDate")
    if started and _status(job) == JobStatus.RUNNING:
        return _submitted(job), elapsed(now - started)
    return _submitted(job), elapsed(job.number("RemoteWallClockTime", 0))


def _size(job: ClassAd) -> str:
    return f"{job.number('MemoryUsage') or job.number('ImageSize', 0) / 1024:.1f}"


def _command(job: ClassAd) -> str:
    arguments = job.string("Arguments") or job.string("Args", "")
    return job.string("JobDescription") or f"{basename(job.string('Cmd', ''))} {arguments}"


def _reading(*names: str) -> tuple[str, ...]:
    return ("ClusterId", "ProcId", "Owner", "JobStatus", *names)


BATCHES = View(_reading("QDate", "JobBatchName", "TotalSubmitProcs", "JobMaterializeNextProcId"), _batches)
EACH_JOB = View(_reading(*_TIMES, *_COMMAND, "JobPrio", "MemoryUsage", "ImageSize"), _each_job)
RUNNING = View(_reading(*_TIMES, "RemoteHost"), _running)
HELD = View(_reading("EnteredCurrentStatus", "HoldReason", "HoldReasonCode", "HoldReasonSubCode"), _held)
IDLE = View(
    _reading("JobUniverse", "RequestCpus", "RequestMemory", "NumJobStarts", "LastRemoteHost", "IdleReason"),
    _idle,
)
FINISHED = View(_reading(*_TIMES, *_COMMAND, "CompletionDate", *_ENDING), _finished)
