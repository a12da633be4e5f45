"""`request_cpus`, `request_memory`, `request_disk`, GPUs and custom resources."""

from __future__ import annotations

import re

from classads.names import attributes_in
from classads.nodes import Expr, Literal, Logical, Parentheses
from classads.parser import parse
from classads.values import UNDEFINED
from negotiator.workloads.defaults import submit_defaults
from negotiator.workloads.submit.commands import JobAttributes, SubmitCommands, size_in
from negotiator.workloads.submit.retry_requests import retry_attributes, size_list
from policies.knob_types import EXPRESSION, KnobType

_MEGABYTES = size_in("m")
_SIZES = {"Memory": _MEGABYTES, "Disk": size_in("k")}
_STANDARD: dict[str, KnobType[object]] = {"Cpus": EXPRESSION, **_SIZES, "GPUs": EXPRESSION}
# Near misses of the standard names are left to be reported as unused, not taken for custom resources.
_NOT_CUSTOM = {"cpus", "memory", "disk", "gpus", "cpu", "gpu", "gpu_memory", "gpus_memory"}
_CUSTOM_NAME = re.compile(r"[a-z0-9]\w+", re.IGNORECASE | re.ASCII)


def _runtime_version(text: str) -> int | Expr:
    """Convert a version to CUDA's numbering, in which 12.1 is 12010."""
    match = re.fullmatch(r"([0-9]{1,3})(?:\.([0-9]{1,2}))?", text)
    return int(match[1]) * 1000 + int(match[2] or 0) * 10 if match else EXPRESSION.parse(text)


# Command, the attribute that it sets, and how a GPU's property must compare with that.
_GPU_BOUNDS: list[tuple[str, KnobType[object], str, str, str]] = [
    ("gpus_minimum_capability", EXPRESSION, "GPUsMinCapability", "Capability", ">="),
    ("gpus_maximum_capability", EXPRESSION, "GPUsMaxCapability", "Capability", "<="),
    ("gpus_minimum_memory", _MEGABYTES, "GPUsMinMemory", "GlobalMemoryMb", ">="),
    (
        "gpus_minimum_runtime",
        KnobType("version", _runtime_version),
        "GPUsMinRuntime",
        "MaxSupportedVersion",
        ">=",
    ),
]


def request_attributes(commands: SubmitCommands, *, defaulted: bool) -> JobAttributes:
    job: JobAttributes = {}
    for resource, kind in _STANDARD.items():
        amount = _standard_amount(commands, resource, kind)
        if amount is None and defaulted:
            amount = submit_defaults().expr(f"Request{resource}")
        if amount is not None and amount is not Literal(UNDEFINED):
            job[f"Request{resource}"] = amount
    for resource in commands.with_prefix("request_"):
        if resource.lower() not in _NOT_CUSTOM and _CUSTOM_NAME.fullmatch(resource):
            amount = commands.value(EXPRESSION, f"request_{resource}")
            job |= {} if amount is None else {f"Request{resource}": amount}
    job |= retry_attributes(commands, _SIZES)
    return job | _gpu_properties(commands) if "RequestGPUs" in job else job


def _standard_amount(commands: SubmitCommands, resource: str, kind: KnobType[object]) -> object:
    names = (f"request_{resource.lower()}", f"Request{resource}")
    if resource in _SIZES and "," in (commands.text(*names) or ""):
        return next(iter(commands.value(size_list(_SIZES[resource]), *names) or ()))
    return commands.value(kind, *names)


def _gpu_properties(commands: SubmitCommands) -> JobAttributes:
    """Return `RequireGPUs` and the bounds in it. A bound is dropped if `require_gpus` tests the same
    property.
    """
    job: JobAttributes = {}
    own = commands.value(EXPRESSION, "require_gpus", "RequireGPUs")
    clauses = [] if own is None else [own]
    for command, kind, attribute, gpu_property, comparison in _GPU_BOUNDS:
        if (bound := commands.value(kind, command, attribute)) is not None:
            job[attribute] = bound
            if own is None or gpu_property.lower() not in attributes_in(own):
                clauses.append(parse(f"{gpu_property} {comparison} {attribute}"))
    if len(clauses) > 1:
        job["RequireGPUs"] = Logical("&&", tuple(Parentheses(c) if c is own else c for c in clauses))
    elif clauses:
        job["RequireGPUs"] = clauses[0]
    return job
