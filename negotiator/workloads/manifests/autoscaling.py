"""Converts the metrics of a HorizontalPodAutoscaler to a `DesiredReplicas` expression."""

import re

from classads.nodes import Expr
from classads.parser import parse
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.quantities import MIB, quantity

_REPORTABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
# For each resource: the names of a member's percentage and amount, and the amount's unit.
_MEASURED = {
    "cpu": ("CpuUtilization", "CpusUsage", 1),
    "memory": ("MemoryUtilization", "CurrentMemoryUsage", MIB),
}
_TOLERANCE = 0.1  # as in Kubernetes, a measurement this near its target changes nothing


def desired_replicas(metrics: Field, pods_each: int = 1) -> Expr | None:
    """Return the number of replicas, of `pods_each` pods, at which no metric averages above its target."""
    wishes = [wish for metric in metrics.items() if (wish := _wish(metric, pods_each))]
    return parse(f"max({{{', '.join(wishes)}}})") if wishes else None


def _wish(metric: Field, pods_each: int) -> str | None:
    kind = metric["type"].text("")
    if kind == "Pods":
        name = metric["pods"]["metric"]["name"].text()
        if _REPORTABLE.fullmatch(name) and (average := _target(metric["pods"], "averageValue")):
            return f"sum(Reports.'{name}') / {average * pods_each!r}"
    elif kind == "Resource" and (measured := _MEASURED.get(metric["resource"]["name"].text(""))):
        (percentage, amount, unit), resource = measured, metric["resource"]
        share = _target(resource, "averageUtilization")
        if average := share or _target(resource, "averageValue") / unit:
            wish = f"sum(Reports.{percentage if share else amount}) / {average * pods_each!r}"
            is_near = f"{wish} >= {1 - _TOLERANCE} * Replicas && {wish} <= {1 + _TOLERANCE} * Replicas"
            return f"({is_near} ? Replicas : {wish})"
    metric.warn(
        "is not honoured: only cpu and memory with an average target are,"
        " and a Pods metric with a plain name and an averageValue"
    )
    return None


def _target(metric: Field, name: str) -> float:
    stated = metric["target"].ignore()[name]
    return max(0.0, float(quantity(stated))) if stated else 0.0
