"""How a policy divides one machine into slots, as an HTCondor startd would."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import attrs

from classads.errors import InputError
from classads.nodes import Expr
from policies.config import DETECTED, Config
from policies.knob_types import BOOLEAN, EXPRESSION, NAMES, TEXT, integer, optional, real
from policies.knobs import Knob, declared, knob, read_fields
from policies.language import values
from policies.language.macros import BUILT_IN
from policies.language.values import BadValue
from policies.policy import Policy
from policies.slot_shares import SLOT_SHARES, apportion

MAX_SLOTS = 10_000

NUM_CPUS = Knob("NUM_CPUS", integer(), "$(DETECTED_CPUS_LIMIT)", "The CPUs to divide.")
MEMORY = Knob("MEMORY", integer(), "$(DETECTED_MEMORY)", "The memory to divide, in MB.", implied=True)
RESERVED_MEMORY = Knob("RESERVED_MEMORY", integer(), "0", "MB of `MEMORY` that no slot gets.")
DISK = Knob("DISK", optional(integer()), "", "The disk to divide, in KB. If empty, what is free.")
RESOURCE = Knob("MACHINE_RESOURCE_<name>", optional(TEXT), "", "A custom resource: a count, or device names.")
RESOURCE_NAMES = Knob("MACHINE_RESOURCE_NAMES", NAMES, "", "If set, the only custom resources that count.")
NUM_SLOTS = Knob("NUM_SLOTS", optional(integer(0, MAX_SLOTS)), "", "Equal slots to make, if no type is used.")
TYPE_COUNT = Knob("NUM_SLOTS_TYPE_<n>", integer(0, MAX_SLOTS), "0", "How many slots of type `n` to make.")
TYPE_SHARES = Knob(
    "SLOT_TYPE_<n>", SLOT_SHARES, "auto", "What each such slot gets: `25%`, `1/4`, or `cpus=2, memory=4096`."
)
PARTITIONABLE = Knob(
    "SLOT_TYPE_<n>_PARTITIONABLE",
    optional(BOOLEAN),
    "",
    "Whether jobs carve dynamic slots out of these. By default only type 0, the slots of no type, is.",
)
STARTD_ATTRS = Knob("STARTD_ATTRS", NAMES, "", "Macros to publish as attributes of the slots.")
POLLING_INTERVAL = Knob("POLLING_INTERVAL", real(0.01), "5", "Seconds between evaluations of `PREEMPT`.")
JOB_ATTRS = Knob("STARTD_JOB_ATTRS", NAMES, "", "Attributes of its job that a claimed slot publishes.")
KILLING_TIMEOUT = Knob("KILLING_TIMEOUT", integer(), "30", "Seconds to wait for a job to end after SIGKILL.")
MODIFY_REQUEST = Knob(
    "MODIFY_REQUEST_EXPR_REQUEST<resource>",
    optional(EXPRESSION),
    "",
    "If set, what a dynamic slot gets in place of the job's request, where that fits. `MY` is the job.",
)
DETECT_GPUS = Knob(
    "STARTD_DETECT_GPUS",
    optional(TEXT),
    "-properties",
    "If empty, GPUs are looked for only under `use FEATURE : GPUs`. Its options have no effect.",
)
_ATTRIBUTE = Knob("<name>", optional(EXPRESSION), "", "An attribute that `STARTD_ATTRS` lists.")
_ATTRIBUTE_LISTS = [
    STARTD_ATTRS,
    *(Knob(name, NAMES, "", "") for name in ("STARTD_EXPRS", "SYSTEM_STARTD_ATTRS")),
]

MACHINE_KNOBS: list[Knob[object]] = [
    *(NUM_CPUS, MEMORY, RESERVED_MEMORY, DISK, RESOURCE, RESOURCE_NAMES),
    *(NUM_SLOTS, TYPE_COUNT, TYPE_SHARES, PARTITIONABLE, STARTD_ATTRS, JOB_ATTRS),
    *(POLLING_INTERVAL, KILLING_TIMEOUT, MODIFY_REQUEST, DETECT_GPUS),
]


@attrs.frozen(kw_only=True)
class SlotRules:
    """The startd's policy expressions for one slot. In each, `MY` is the slot and `TARGET` is the job."""

    start: Expr = knob(EXPRESSION, "True", "Whether the slot accepts a job.")
    rank: Expr = knob(
        EXPRESSION, "0", "The slot's liking for a job; a higher one evicts a lower.", implied=True
    )
    maxjobretirementtime: Expr = knob(
        EXPRESSION, "0", "Seconds of running that a job is promised.", implied=True
    )
    preempt: Expr = knob(EXPRESSION, "False", "Whether the slot evicts its job of its own accord.")
    want_vacate: Expr = knob(EXPRESSION, "True", "Whether an evicted job gets SIGTERM before SIGKILL.")
    machinemaxvacatetime: Expr = knob(
        EXPRESSION, "$(MaxVacateTime)", "Seconds from SIGTERM to SIGKILL.", name="MachineMaxVacateTime"
    )
    kill: Expr = knob(EXPRESSION, "False", "Whether a vacating job gets SIGKILL at once.")
    want_hold: Expr = knob(EXPRESSION, "False", "Whether an evicted job is held, not requeued.", implied=True)
    want_hold_reason: Expr = knob(EXPRESSION, "undefined", "The `HoldReason` of such a job.", implied=True)
    want_hold_subcode: Expr = knob(EXPRESSION, "undefined", "Its `HoldReasonSubCode`.", implied=True)
    slot_weight: Expr = knob(EXPRESSION, "Cpus", "The slot's `SlotWeight`.")


@attrs.frozen(kw_only=True)
class SlotDefinition:
    """One slot as the policy defines it, before it has an ad or a state."""

    slot_id: int
    type_id: int
    partitionable: bool
    resources: Mapping[str, float]
    devices: Mapping[str, tuple[str, ...]]
    rules: SlotRules
    attributes: Mapping[str, Expr]


@attrs.frozen(kw_only=True)
class Machine:
    """A machine divided into slots, with the startd's settings that apply to all of them."""

    totals: Mapping[str, float]
    slots: tuple[SlotDefinition, ...]
    job_attributes: tuple[str, ...]
    modified_requests: Mapping[str, Expr]  # by resource
    polling_interval: float
    match_timeout: int
    killing_timeout: int
    warnings: tuple[str, ...]


def divide(policy: Policy, *, cpus: int, memory: int, disk: int = 0, gpus: Sequence[str] = ()) -> Machine:
    """Divide a machine with these CPUs, MB of memory, KB of disk and named GPUs into slots."""
    detected = {"DETECTED_CPUS": str(cpus), "DETECTED_CORES": str(cpus), "DETECTED_MEMORY": str(memory)}
    config = _config(policy).overridden(detected, DETECTED)
    warnings: list[str] = []
    counts, devices = _custom_resources(config, warnings)
    if gpus and _wants_detected_gpus(config):
        counts["GPUs"], devices["GPUs"] = len(gpus), list(gpus)
    totals = {
        "Cpus": NUM_CPUS.read(config) or cpus,
        "Memory": max((MEMORY.read(config) or memory) - RESERVED_MEMORY.read(config), 0),
        "Disk": DISK.read(config) or disk,
        **counts,
    }
    types = _slot_types(config, int(totals["Cpus"]))
    unassigned = {resource: iter(names) for resource, names in devices.items()}
    slots = [
        _slot(config, slot_id, type_id, resources, unassigned, warnings)
        for slot_id, (type_id, resources) in enumerate(
            zip(types, _share_out(config, types, totals), strict=True), 1
        )
    ]
    return Machine(
        totals=totals,
        slots=tuple(slots),
        job_attributes=JOB_ATTRS.read(config),
        modified_requests={
            name: expr
            for name in totals
            if config.is_set(MODIFY_REQUEST.spelled(name)) and (expr := MODIFY_REQUEST.read(config, name))
        },
        polling_interval=POLLING_INTERVAL.read(config),
        match_timeout=policy.match_timeout,
        killing_timeout=KILLING_TIMEOUT.read(config),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def common_rules(policy: Policy) -> tuple[SlotRules, dict[str, Expr]]:
    """Return the rules and `STARTD_ATTRS` of a slot that has no `SLOT<n>_` settings of its own."""
    config = _config(policy)
    return SlotRules(**read_fields(SlotRules, config)), _attributes(config, (), [])


def makes_partitionable_slots(config: Config) -> bool | None:
    """Return whether any slot would be partitionable, or None if no slot type is configured."""
    if not (config.is_set(NUM_SLOTS.name) or TYPE_COUNT.members(config) or PARTITIONABLE.members(config)):
        return None
    return any(_partitionable(config, type_id) for type_id in set(_slot_types(config, 1)))


def _config(policy: Policy) -> Config:
    if isinstance(policy.startd_config, InputError):
        raise policy.startd_config
    return policy.startd_config


def _custom_resources(config: Config, warnings: list[str]) -> tuple[dict[str, float], dict[str, list[str]]]:
    counts: dict[str, float] = {}
    devices = {}
    wanted = {name.lower() for name in RESOURCE_NAMES.read(config)}
    for name in RESOURCE.members(config):
        key, text = name.lower(), RESOURCE.read(config, name)
        if key == "names" or text is None or (wanted and key.removeprefix("inventory_") not in wanted):
            continue
        if key.startswith("inventory_"):
            plain = RESOURCE.spelled(name.partition("_")[2])
            if key != "inventory_gpus" and not config.is_set(plain):
                warnings.append(f"{RESOURCE.spelled(name)} is not run: list the devices in {plain}")
        elif key in ("cpus", "memory", "disk", "swap") or not re.fullmatch(r"[a-z_][a-z0-9_]*", key):
            raise _error(config, RESOURCE.spelled(name), BadValue("no custom resource can have this name"))
        elif (count := values.number(text)) is not None:
            counts[name] = max(count, 0)
        else:
            devices[name] = values.items(text.replace('"', " "))
            counts[name] = len(devices[name])
    return counts, devices


def _wants_detected_gpus(config: Config) -> bool:
    wanted = {name.lower() for name in RESOURCE_NAMES.read(config)}
    if config.is_set(RESOURCE.spelled("GPUs")) or (wanted and "gpus" not in wanted):
        return False
    return bool(DETECT_GPUS.read(config)) or config.is_set(RESOURCE.spelled("INVENTORY_GPUs"))


def _slot_types(config: Config, cpus: int) -> list[int]:
    """The type of each slot, in the order of slot ids."""
    numbers = sorted(int(n) for n in TYPE_COUNT.members(config) if re.fullmatch("[1-9][0-9]{0,3}", n))
    types = [number for number in numbers for _ in range(TYPE_COUNT.read(config, str(number)))]
    if types:
        return types
    count = NUM_SLOTS.read(config)
    if count is None:
        count = 1 if _partitionable(config, 0) else min(cpus, MAX_SLOTS)
    return [0] * count


def _partitionable(config: Config, type_id: int) -> bool:
    chosen = PARTITIONABLE.read(config, str(type_id))
    return type_id == 0 if chosen is None else chosen


def _share_out(config: Config, types: Sequence[int], totals: Mapping[str, float]) -> list[dict[str, float]]:
    wishes = {}
    for type_id in dict.fromkeys(types):
        try:
            wishes[type_id] = TYPE_SHARES.read(config, str(type_id)).amounts(totals)
        except BadValue as problem:
            raise _error(config, TYPE_SHARES.spelled(str(type_id)), problem) from None
    try:
        return apportion([wishes[type_id] for type_id in types], totals)
    except BadValue as problem:
        raise _error(
            config, TYPE_COUNT.spelled(str(types[-1])) if types[-1] else NUM_SLOTS.name, problem
        ) from None


def _slot(
    config: Config,
    slot_id: int,
    type_id: int,
    resources: Mapping[str, float],
    unassigned: Mapping[str, Iterator[str]],
    warnings: list[str],
) -> SlotDefinition:
    prefixes = (f"SLOT{slot_id}_", f"SLOT_TYPE_{type_id}_")
    return SlotDefinition(
        slot_id=slot_id,
        type_id=type_id,
        partitionable=_partitionable(config, type_id),
        resources=resources,
        devices={name: tuple(islice(names, int(resources[name]))) for name, names in unassigned.items()},
        rules=SlotRules(**read_fields(SlotRules, config, prefixes=prefixes)),
        attributes=_attributes(config, prefixes, warnings),
    )


def _attributes(config: Config, prefixes: Sequence[str], warnings: list[str]) -> dict[str, Expr]:
    """Return the attributes that `STARTD_ATTRS` lists. Like a startd, skip with a warning any that does not
    parse.
    """
    names = [
        name
        for listing in _ATTRIBUTE_LISTS
        for prefix in ("", *prefixes)
        for name in listing.read(config, prefixes=[prefix])
        if name.lower() not in declared(SlotRules)
    ]
    attributes = {}
    for name in {name.lower(): name for name in names}.values():
        try:
            expr = _ATTRIBUTE.read(config, name, prefixes)
        except InputError as error:
            warnings.append(f"{error.file}, line {error.line}: {error.cause}; a string needs double quotes")
            continue
        if expr is not None:
            attributes[name] = expr
    return attributes


def _error(config: Config, name: str, problem: BadValue) -> InputError:
    definition = config.definition(name)
    return (definition.location if definition else BUILT_IN).error(f"{name}: {problem.cause}", problem.fix)
