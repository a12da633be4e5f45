"""Taints and tolerations. A job lists its `Tolerations`, and a tainted slot requires one that matches."""

from collections.abc import Sequence
from typing import NamedTuple

from classads.nodes import Expr, reference
from negotiator.advice.taints import TAINTS
from negotiator.workloads.manifests.expressions import all_of, any_of, binary, call, target, total
from negotiator.workloads.manifests.fields import Field

UNTOLERATED = "UntoleratedTaints"
"""On a slot: how many of its `PreferNoSchedule` taints the job does not tolerate."""
TOLERATED = "TaintsAreTolerated"
"""On a slot that has other taints: whether the job tolerates them all."""
NODE_ADMITS = binary(target(TOLERATED), "isnt", False)
EVERY_NO_SCHEDULE = {"Key": "", "Operator": "Exists", "Value": "", "Effect": "NoSchedule"}

_SOFT = "PreferNoSchedule"
_OF_A_LOST_NODE = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_EFFECTS = ("NoSchedule", "NoExecute", _SOFT)


class Taint(NamedTuple):
    key: str
    value: str = ""
    effect: str = "NoSchedule"

    def is_tolerated(self) -> Expr:
        key, operator, value, effect = map(reference, ("Key", "Operator", "Value", "Effect"))
        fits = all_of(
            [
                any_of([binary(key, "is", ""), binary(key, "is", self.key)]),
                any_of([binary(operator, "is", "Exists"), binary(value, "is", self.value)]),
                any_of([binary(effect, "is", ""), binary(effect, "is", self.effect)]),
            ]
        )
        return binary(call("countMatches", fits, target("Tolerations")), ">", 0)


def read_taints(field: Field) -> list[Taint]:
    return [
        Taint(item["key"].text(), item["value"].text(""), item.ignore()["effect"].choice(*_EFFECTS))
        for item in field.items()
    ]


def taint_attributes(taints: Sequence[Taint]) -> dict[str, object]:
    """Return the attributes by which a slot judges a job's tolerations."""
    hard = [taint for taint in taints if taint.effect != _SOFT]
    soft = [call("ifThenElse", taint.is_tolerated(), 0, 1) for taint in taints if taint.effect == _SOFT]
    attributes: dict[str, object] = {UNTOLERATED: total(soft)} if soft else {}
    if hard:
        attributes[TOLERATED] = all_of([taint.is_tolerated() for taint in hard])
        attributes[TAINTS] = [{"Key": key, "Value": value, "Effect": effect} for key, value, effect in hard]
    return attributes


def tolerations(field: Field) -> list[dict[str, str]]:
    return [_toleration(item) for item in field.items()]


def _toleration(field: Field) -> dict[str, str]:
    key, value = field["key"].text(""), field["value"].text("")
    operator = field["operator"].choice("Equal", "Exists", default="Equal")
    if operator == "Exists" and value:
        raise field["value"].error("must be empty when the operator is Exists")
    if operator == "Equal" and not key:
        raise field.error("has no key", "name one, or tolerate every taint with `operator: Exists`")
    effect = field["effect"].choice(*_EFFECTS, default="")
    if key in _OF_A_LOST_NODE:
        field["tolerationSeconds"].ignore()  # the API server adds these to every pod
    return {"Key": key, "Operator": operator, "Value": value, "Effect": effect}
