"""Prints the reference page of the knobs, from their declarations."""

from __future__ import annotations

from policies.catalog import SECTIONS
from policies.knobs import Knob
from policies.support import TABLE, KnobSupport

_INTRODUCTION = """\
# Knobs

<!-- Generated: python -m policies.reference > docs/reference/knobs.md -->

This page lists the knobs, which are the settings that [policy files](../admin/policies.md) can change.
For example, the line `NEGOTIATOR_INTERVAL = 30` sets the time between cycles to 30 seconds.

Names ignore case.
A number or a boolean may be any constant expression.
HTCondor's other knobs are [listed at the end](#htcondors-other-knobs),
and its [security settings](../admin/htcondor.md#security) have their own page.
"""
_OTHERS = """\
## HTCondor's other knobs

Setting an unsupported knob gives a warning from `check`, `preflight`, `match`, `simulate` and the daemon,
unless its value asks for what we do anyway. A harmless one changes no decision,
and gives only a note from `check`.
"""


def markdown() -> str:
    lines = [_INTRODUCTION]
    for title, knobs in SECTIONS.items():
        lines += [f"## {title}", "", "| Knob | Type | Default | Meaning |", "|---|---|---|---|"]
        lines += [*map(_row, knobs), ""]
    lines += [_OTHERS, "| Knobs | Support | Matters in | Why | No warning at |", "|---|---|---|---|---|"]
    return "\n".join([*lines, *map(_support_row, TABLE), ""])


def _support_row(row: KnobSupport) -> str:
    names, alike = (", ".join(f"`{word}`" for word in words) for words in (row.names, row.like_us))
    return f"| {names} | {row.support} | {row.scope} | {row.reason} | {alike} |"


def _row(knob: Knob[object]) -> str:
    cells = (f"`{knob.name}`", knob.kind.description, knob.default and f"`{knob.default}`", knob.doc)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    print(markdown(), end="")
