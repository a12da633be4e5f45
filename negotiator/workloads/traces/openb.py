"""Alibaba's openb trace: one CSV file of pods, and one of nodes."""

from collections.abc import Iterable

from classads.ad import ClassAd
from classads.parser import parse
from negotiator.workloads.traces.machines import machine_ad
from negotiator.workloads.traces.rows import Row
from negotiator.workloads.traces.trace import RUNTIME, Trace

POD_COLUMNS = frozenset({"cpu_milli", "memory_mib", "creation_time", "deletion_time"})
NODE_COLUMNS = frozenset({"sn", "cpu_milli", "memory_mib"})


def read_pods(rows: Iterable[Row]) -> Trace:
    return Trace(tuple(_pod(row, cluster) for cluster, row in enumerate(rows, 1)))


def read_nodes(rows: Iterable[Row]) -> list[ClassAd]:
    return [
        machine_ad(
            row.text("sn"),
            _thousandths(row.count("cpu_milli")),
            row.count("memory_mib"),
            row.count("gpu", 0),
            GpuModel=row.text("model"),
        )
        for row in rows
    ]


def _pod(row: Row, cluster: int) -> ClassAd:
    """Return a pod's job ad. The trace has no owners, so the class of service is used as the owner.

    A pod that was never scheduled runs for as long as it existed.
    """
    created = row.count("creation_time")
    attributes: dict[str, object] = {
        "ClusterId": cluster,
        "ProcId": 0,
        "Owner": row.text("qos") or "unknown",
        "QDate": int(created),
        RUNTIME: max(0, row.count("deletion_time") - row.count("scheduled_time", created)),
        "RequestCpus": _thousandths(row.count("cpu_milli")),
        "RequestMemory": row.count("memory_mib"),
        "RequestDisk": 0,
        "RequestGpus": _thousandths(row.count("num_gpu", 0) * row.count("gpu_milli", 1000)),
    }
    if models := row.text("gpu_spec"):
        attributes["GpuModels"] = models
        attributes["Requirements"] = parse('stringListMember(TARGET.GpuModel, MY.GpuModels, "|")')
    return ClassAd(attributes)


def _thousandths(amount: float) -> float:
    return amount / 1000 if amount % 1000 else int(amount // 1000)
