"""The `NEGOTIATOR_CORRECTIONS` knob: the ways in which a cycle may depart from HTCondor on purpose."""

from __future__ import annotations

import attrs

from policies.knob_types import KnobType
from policies.language.values import BadValue, items, quoted


@attrs.frozen
class Corrections:
    """Which corrections are on. `docs/admin/negotiation.md` explains each."""

    fill_slots: bool = False
    no_stranding: bool = False
    true_quotas: bool = False
    settle: bool = False


_FIELDS = {field.name.replace("_", "-"): field.name for field in attrs.fields(Corrections)}
_CHOICES = "all, none, or a list of " + ", ".join(_FIELDS)


def _parse(text: str) -> Corrections:
    names = items(text.lower().replace("_", "-"))
    if names == ["none"]:
        return Corrections()
    if names == ["all"]:
        names = list(_FIELDS)
    for name in names:
        if name not in _FIELDS:
            raise BadValue(f"{quoted(name)} is not a correction", f"write {_CHOICES}")
    return Corrections(**{_FIELDS[name]: True for name in names})


CORRECTIONS = KnobType(_CHOICES, _parse)
