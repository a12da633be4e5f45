"""Converts the metrics of a HorizontalPodAutoscaler to a `DesiredReplicas` expression."""

import re

from classads.nodes import Expr
from classads.parser import parse
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.quantities import quantity

_REPORTABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")


def desired_replicas(metrics: Field) -> Expr | None:
    """Return the number of replicas at which each metric that members report averages no more than its
    target.
    """
    wishes = [wish for metric in metrics.items() if (wish := _wish(metric))]
    return parse(f"max({{{', '.join(wishes)}}})") if wishes else None


def _wish(metric: Field) -> str | None:
    if metric["type"].text("") == "Pods":
        name, target = (
            metric["pods"]["metric"]["name"].text(),
            metric["pods"]["target"].ignore()["averageValue"],
        )
        if target and _REPORTABLE.fullmatch(name) and (average := float(quantity(target))) > 0:
            return f"sum(Reports.'{name}') / {average!r}"
    metric.warn("is not honoured: only a Pods metric with a plain name and an averageValue is")
    return None
