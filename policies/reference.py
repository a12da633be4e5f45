"""Prints the reference page of the knobs, from their declarations."""

from __future__ import annotations

from policies.catalog import SECTIONS
from policies.knobs import Knob

_INTRODUCTION = """\
# Knobs

<!-- Generated: python -m policies.reference > docs/reference/knobs.md -->

Names ignore case, and [policy files](../admin/policies.md) set them.
A number or a boolean may be any constant expression.
Other knobs are ignored, except HTCondor's [security settings](../admin/htcondor.md#security).
"""


def markdown() -> str:
    lines = [_INTRODUCTION]
    for title, knobs in SECTIONS.items():
        lines += [f"## {title}", "", "| Knob | Type | Default | Meaning |", "|---|---|---|---|"]
        lines += [*map(_row, knobs), ""]
    return "\n".join(lines)


def _row(knob: Knob[object]) -> str:
    cells = (f"`{knob.name}`", knob.kind.description, knob.default and f"`{knob.default}`", knob.doc)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    print(markdown(), end="")
