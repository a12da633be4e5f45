"""Speaks of a Kubernetes node's taints by name, in place of the long clauses that they become."""

from collections.abc import Iterator

from classads.ad import ClassAd
from classads.names import attributes_in
from classads.nodes import Expr, Literal, walk

TAINTS, TOLERATIONS = "Taints", "Tolerations"


def records_in(ad: ClassAd, name: str) -> list[ClassAd]:
    listed = ad.get(name)
    return [each for each in listed if isinstance(each, ClassAd)] if isinstance(listed, list) else []


def taints_in(clause: Expr, slot: ClassAd) -> Iterator[ClassAd]:
    """Yield the slot's taint that this clause of its Requirements stands for, if there is one."""
    if TOLERATIONS.lower() in attributes_in(clause):
        texts = [node.value for node in walk(clause) if isinstance(node, Literal)]
        for taint in records_in(slot, TAINTS):
            if all(taint.string(name) in texts for name in ("Key", "Value", "Effect")):
                yield taint


def taint_text(taint: ClassAd) -> str:
    """As `kubectl taint` writes it."""
    value = taint.string("Value", "")
    return f"{taint.string('Key')}{'=' * bool(value)}{value}:{taint.string('Effect')}"
