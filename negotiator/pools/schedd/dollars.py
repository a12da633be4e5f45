"""Expands `$$()` in a job's attributes from the slot that the job is matched to."""

import re

from classads.ad import ClassAd
from classads.errors import InputError
from classads.nodes import literal
from classads.parser import parse
from classads.scalar import evaluate
from classads.values import ERROR, UNDEFINED, Value

_MARK = "$$("
_MACRO = re.compile(r"\$\$\((?:\[(?P<expression>.{0,4096}?)\]|(?P<name>[\w.]+)(?::(?P<default>[^)]*))?)\)")
_MOST_IN_A_JOB = 1000


def expanded(job: ClassAd, slot: ClassAd, now: int) -> ClassAd:
    """Replace `$$(Name)`, `$$(Name:default)` and `$$([expression])`. Raises InputError for a missing one."""
    texts = {e.name: e.value for e in job.entries if isinstance(e.value, str) and _MARK in e.value}
    if "Environment" not in texts and _MARK in (computed := job.string("Environment", "")):
        texts["Environment"] = computed
    if sum(text.count(_MARK) for text in texts.values()) > _MOST_IN_A_JOB:
        raise InputError(f"Cannot expand $$ expressions: a job may have {_MOST_IN_A_JOB:,}")

    def replacement(macro: re.Match[str]) -> str:
        if macro["expression"] is not None:
            value = evaluate(parse(macro["expression"]), job, slot, now)
        elif macro["name"].upper() == "DOLLARDOLLAR":
            return "$$"
        else:
            value = _of_slot(macro["name"], slot, job, now)
        if value is not UNDEFINED and value is not ERROR:
            return value if isinstance(value, str) else str(literal(value))
        if macro["default"] is None:
            raise InputError(f"Cannot expand $$ expression {macro[0][2:200]}.")
        return macro["default"]

    return (
        job.updated({name: _MACRO.sub(replacement, text) for name, text in texts.items()}) if texts else job
    )


def _of_slot(name: str, slot: ClassAd, job: ClassAd, now: int) -> Value:
    expr = slot.expr(name)
    return UNDEFINED if expr is None else evaluate(expr, slot, job, now)
