"""`retry_request_memory` and `retry_request_disk`, written as the transforms that condor_submit writes."""

from __future__ import annotations

from itertools import pairwise

from classads.nodes import Expr
from negotiator.workloads.submit.commands import JobAttributes, SubmitCommands
from policies.knob_types import KnobType
from policies.language.values import BadValue

_EXCEEDED_SUBCODES = {"Memory": 102, "Disk": 104}  # of Hold_If_Memory_Exceeded and Hold_If_Disk_Exceeded

Size = int | Expr


def retry_attributes(commands: SubmitCommands, sizes: dict[str, KnobType[Size]]) -> JobAttributes:
    """`sizes` has the parser of each resource's amounts."""
    job: JobAttributes = {}
    changed = []
    for resource, subcode in _EXCEEDED_SUBCODES.items():
        name = f"Request{resource}"
        attributes, statements = _retries(commands, name, f"request_{resource.lower()}", sizes[resource])
        if statements:
            exceeded = f"(VacateReasonCode==21 || VacateReasonCode == 34) && VacateReasonSubCode == {subcode}"
            job |= attributes | {
                f"TransformBody_{name}": "\x1e".join([f"REQUIREMENTS {exceeded}", *statements])
            }
            changed.append(name)
    return job | {"TransformOnEvict": " ".join(changed)} if changed else job


def size_list(kind: KnobType[Size]) -> KnobType[list[Size]]:
    """Rising sizes with commas between them. The last may be an expression."""

    def parse(text: str) -> list[Size]:
        first, comma, rest = text.partition(",")
        if not (comma and first.strip()[:1] in tuple("0123456789.") and "(" not in first):
            return [kind.parse(text.strip())]
        sizes = [kind.parse(first.strip()), *parse(rest)]
        if any(isinstance(a, int) and isinstance(b, int) and a >= b for a, b in pairwise(sizes[:2])):
            raise BadValue("each size must be larger than the one before", "put them in rising order")
        return sizes

    return KnobType("sizes", lambda text: parse(text) if text.count(",") < 100 else [kind.parse(text)])


def _retries(
    commands: SubmitCommands, name: str, command: str, kind: KnobType[Size]
) -> tuple[JobAttributes, list[str]]:
    listed = (
        commands.value(size_list(kind), f"retry_{command}")
        or (commands.value(size_list(kind), command, name) or [])[1:]
    )
    if len(listed) > 1:
        retry, index = f"Retry{name}", f"Retry{name}Index"
        return {retry: listed}, [
            f"EVALSET {name} {retry}[{index}?:0]",
            f"EVALSET {index} MIN({{size({retry})-1, ({index}?:0)+1}})",
        ]
    if listed:
        return {}, [_setting(name, listed[0])]
    most, increase = (commands.value(kind, f"retry_{command}_{part}") for part in ("max", "increase"))
    if increase is None:
        return {}, [] if most is None else [_setting(name, most)]
    following = f"{name} + {increase}" if isinstance(increase, int) else str(increase)
    if most is None:  # one retry only
        return {}, [
            f"REQUIREMENTS isUndefined(Retry{name}Index)",
            f"EVALSET {name} {following}",
            f"SET Retry{name}Index 1",
        ]
    attributes: JobAttributes = {f"Max{name}": most, f"Next{name}": kind.parse(following)}
    return attributes, [f"EVALSET {name} MIN({{Next{name}, Max{name}}})"]


def _setting(name: str, size: Size) -> str:
    return f"{'SET' if isinstance(size, int) else 'EVALSET'} {name} {size}"
