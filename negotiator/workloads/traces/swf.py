"""The Standard Workload Format, with the CERIT variant and its `.machines` file."""

import math
import re
from collections.abc import Iterator, Sequence

from classads.ad import ClassAd
from classads.parser import parse
from negotiator.workloads.traces.machines import machine_ad
from negotiator.workloads.traces.rows import Row
from negotiator.workloads.traces.trace import PARALLEL, RUNTIME, Trace, left_out

MAX_NODES = 100_000

_FIELDS = (
    *("id", "submit time", "wait", "run time", "processors given", "cpu time", "memory used"),
    *("processors asked", "time asked", "memory asked", "status", "user", "group", "executable"),
    *("queue", "partition", "preceding job", "think time"),
)
_CERIT_FIELDS = ("nodes", "queue name", "request")
_MACHINE_FIELDS = ("id", "name", "nodes", "cpus", "speed", "memory")
_LOG_LINE = re.compile(r"^[ \t]*+(?:-?[0-9.]++[ \t]++){17}-?[0-9]", re.MULTILINE)
_MACHINES_LINE = re.compile(r"^[ \t]*+[0-9]++[ \t]++[A-Za-z]\S*+(?:[ \t]++[0-9.]++){4}", re.MULTILINE)
_NODE_COUNT = re.compile(r"([1-9][0-9]{0,5}):")
_CLUSTER = re.compile(r":cl_(\w+)")
_SNIFFED = 100_000


def is_log(text: str) -> bool:
    return _LOG_LINE.search(text, 0, _SNIFFED) is not None


def is_machine_list(text: str) -> bool:
    return _MACHINES_LINE.search(text, 0, _SNIFFED) is not None


def read_log(text: str, source: str) -> Trace:
    epoch = _stated(text, "UnixStartTime") or 0
    rows = _rows(text, source, _FIELDS, _CERIT_FIELDS)
    jobs = [_job(row, cluster, epoch) for cluster, row in enumerate(rows, 1)]
    ads = tuple(job for job in jobs if job is not None)
    warnings = left_out(source, len(jobs) - len(ads), "whose submit time, run time or size is unknown")
    return Trace(ads, warnings, _stated(text, "MaxProcs"))


def read_machines(text: str, source: str) -> list[ClassAd]:
    slots: list[ClassAd] = []
    for row in _rows(text, source, _MACHINE_FIELDS):
        name, nodes = row.text("name"), int(row.amount("nodes"))
        if len(slots) + nodes > MAX_NODES:
            raise row.error(f"this makes more than {MAX_NODES:,} machines", "simulate a part of the pool")
        size = row.amount("cpus"), row.amount("memory") // 1024
        slots += [machine_ad(f"{name}{node}", *size, MachineCluster=name) for node in range(1, nodes + 1)]
    return slots


def spread(job: ClassAd, nodes: int) -> ClassAd:
    """Return the job as a gang of `nodes` members, which share its requests equally."""
    return job.without("ProcId").updated(
        {
            "MyType": "Gang",
            "Name": f"job-{job.integer('ClusterId')}",
            "Replicas": nodes,
            **{name: math.ceil(job.number(name, 0) / nodes) for name in ("RequestCpus", "RequestMemory")},
        }
    )


def _stated(text: str, name: str) -> int | None:
    found = re.search(rf"^;[ \t]*{name}:[ \t]*([0-9]{{1,12}})", text[:_SNIFFED], re.MULTILINE | re.IGNORECASE)
    return int(found[1]) if found else None


def _rows(text: str, source: str, fields: Sequence[str], optional: Sequence[str] = ()) -> Iterator[Row]:
    """Yield the data lines. Any text above the first of them is a header, even if it is not a comment."""
    begun = False
    for number, line in enumerate(text.split("\n"), 1):
        cells = line.split()
        if cells and cells[0][0] not in ";#" and (begun := begun or cells[0].isdigit()):
            row = Row(dict(zip((*fields, *optional), cells, strict=False)), source, number)
            if len(cells) < len(fields):
                cause = f"this line has {len(cells)} fields, not {len(fields)}"
                raise row.error(cause, "complete the line, or remove it")
            yield row


def _job(row: Row, cluster: int, epoch: int) -> ClassAd | None:
    submitted, runtime, limit = (row.number(name) for name in ("submit time", "run time", "time asked"))
    if runtime < 0:
        runtime = row.number("cpu time")  # for each processor, so nearly the same
    given = row.number("processors given")
    cpus = given if given > 0 else row.number("processors asked")
    if submitted < 0 or runtime < 0 or cpus <= 0:
        return None
    request = row.text("request")
    # The standard has KB for each processor; CERIT has bytes in all.
    memory = max(0, row.number("memory asked")) * (2**-20 if request else cpus / 1024)
    attributes: dict[str, object] = {
        "ClusterId": cluster,
        "ProcId": 0,
        "Owner": "unknown" if row.text("user") == "-1" else f"user{row.text('user')}",
        "QDate": epoch + int(submitted),
        RUNTIME: runtime,
        PARALLEL: True,
        "RequestCpus": cpus,
        "RequestMemory": math.ceil(memory),
        "RequestDisk": 0,
    }
    if row.text("group") != "-1":
        attributes["VO"] = f"group{row.text('group')}"
    if limit > 0:  # a job that overran its limit was let finish
        attributes["AllowedExecuteDuration"] = math.ceil(max(limit, runtime))
    if wanted := _CLUSTER.search(request):
        attributes["WantedCluster"] = wanted[1]
        attributes["Requirements"] = parse("(TARGET.MachineCluster ?: WantedCluster) == WantedCluster")
    nodes = _NODE_COUNT.match(request)
    return spread(ClassAd(attributes), int(nodes[1])) if nodes and nodes[1] != "1" else ClassAd(attributes)
