"""The tables of `status`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from classads.ad import ClassAd
from negotiator.cli.views.table import TableColumn, View, right, table
from negotiator.cli.views.times import elapsed
from negotiator.model.slots import machine_of

_STATE_HEADINGS = {
    "Owner": "Owner",
    "Claimed": "Claimed",
    "Unclaimed": "Unclaimed",
    "Matched": "Matched",
    "Preempting": "Preempting",
    "Drained": " Drain",
    "Backfill": "Backfill",
    "BackfillIdle": "BkIdle",
}
_JOB_COUNTS = ("RunningJobs", "IdleJobs", "HeldJobs")
_WHICH = (TableColumn("Name", 34), TableColumn("OpSys", 10), TableColumn("Arch", 8))
_KIND = ("PartitionableSlot", "DynamicSlot", "SlotTypeID", "OpSysAndVer")
_RECENT_MINUTES = 20  # the window of a startd's Recent... statistics


def by_name(slots: Iterable[ClassAd]) -> list[ClassAd]:
    """Machine by machine, with slot2 before slot10."""

    def natural(text: str) -> list[str]:
        return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", text)]

    return sorted(slots, key=lambda slot: (natural(machine_of(slot)), natural(_short_name(slot))))


def _submitters(submitters: Sequence[ClassAd], now: int) -> list[str]:
    counts = [right(name, 10) for name in _JOB_COUNTS]
    rows = ([ad.string("Name", ""), ad.string("Machine", ""), *_job_counts([ad])] for ad in submitters)
    totals = _totals(submitters, lambda ad: ad.string("Name", ""), counts, _job_counts)
    return _sections([TableColumn("Name", 25), TableColumn("Machine", 12), *counts], rows, totals)


def _each_slot(slots: Sequence[ClassAd], now: int) -> list[str]:
    def cells(slot: ClassAd) -> list[object]:
        doing = slot.string("State", ""), slot.string("Activity", "")
        since = slot.number("EnteredCurrentActivity", now)
        return [*_which(slot), *doing, _load(slot), slot.number("Memory", 0), elapsed(now - since)]

    numbers = [right("LoadAv"), right("Mem   "), right("ActvtyTime", 11)]
    columns = [*_WHICH, TableColumn("State", 9), TableColumn("Activity"), *numbers]
    return _sections(columns, map(cells, slots), _state_totals(slots, _platform))


def _only_totals(slots: Sequence[ClassAd], now: int) -> list[str]:
    return _state_totals(slots, _platform)


def _claims(slots: Sequence[ClassAd], now: int) -> list[str]:
    def speed(group: Sequence[ClassAd]) -> list[object]:
        load = _sum(group, "LoadAvg") / len(group)
        return [len(group), _sum(group, "Mips"), _sum(group, "KFlops"), f"  {load:.3f}"]

    columns = [*_WHICH, right("LoadAv"), TableColumn("RemoteUser", 20), TableColumn("ClientMachine")]
    rows = (
        [*_which(slot), _load(slot), slot.string("RemoteUser", ""), slot.string("ClientMachine", "")]
        for slot in slots
    )
    speeds = [right("Machines"), right("MIPS", 12), right("KFLOPS", 12), TableColumn("  AvgLoadAvg")]
    return _sections(columns, rows, _totals(slots, _platform, speeds, speed))


def _compact(slots: Sequence[ClassAd], now: int) -> list[str]:
    """A line for each partitionable slot with its children, and for each type of static slot."""
    families = defaultdict(list)
    for slot in slots:
        if slot.flag("PartitionableSlot") or slot.flag("DynamicSlot"):
            kind = _short_name(slot).rpartition("_")[0] if slot.flag("DynamicSlot") else _short_name(slot)
        else:
            kind = f"type {slot.integer('SlotTypeID', 0)}"
        families[machine_of(slot), kind].append(slot)
    rows, previous = [], None
    for (machine, _), family in families.items():
        label = f"   {_short_name(family[0])}" if machine == previous else machine
        rows.append([label, _short_platform(family[0]), *_family_cells(family)])
        previous = machine
    columns = [
        TableColumn("Machine", 12),
        TableColumn("Platform", 11),
        right("Slots"),
        right("Cpus"),
        right("Gpus"),
    ]
    columns += [
        right("TotalGb", 8),
        right("FreCpu"),
        right("FreeGb ", 8),
        right("CpuLoad"),
        TableColumn("ST"),
    ]
    columns += [right("Jobs/Min"), right("MaxSlotGb")]
    counted = [slot for slot in slots if slot.number("Cpus") or not slot.flag("PartitionableSlot")]
    return _sections(columns, rows, _state_totals(counted, _short_platform))


def _family_cells(family: Sequence[ClassAd]) -> list[object]:
    first = family[0]
    parts = [slot for slot in family if not slot.flag("PartitionableSlot")]
    divided = first.flag("PartitionableSlot") or first.flag("DynamicSlot")
    whole = family if divided else [first]
    free = [slot for slot in family if slot.string("State") == "Unclaimed"]
    states = {
        slot.string("State", "?")[:1] + slot.string("Activity", "?")[:1].lower() for slot in parts or family
    }
    starts = _sum([first] if divided else family, "RecentJobStarts")
    largest = max((slot.number("Memory", 0) for slot in parts), default=None)
    return [
        f"{len(parts)}{' ' if divided else 'S'}",
        f"{_sum(whole, 'Cpus'):g}",
        f"{_sum(whole, 'Gpus'):g}",
        f"{_sum(whole, 'Memory') / 1024:.2f}",
        f"{_sum(free, 'Cpus'):g}",
        f"{_sum(free, 'Memory') / 1024:.2f}",
        f"{first.number('TotalLoadAvg', 0) / (first.number('TotalCpus') or 1):.2f}",
        states.pop() if len(states) == 1 else "**",
        f"{starts / _RECENT_MINUTES:.2f}",
        "*" if largest is None else f"{largest / 1024:.2f}",
    ]


def _sections(
    columns: Sequence[TableColumn], rows: Iterable[Sequence[object]], totals: list[str]
) -> list[str]:
    heading, *lines = table(columns, rows)
    return [heading, "", *lines, *totals] if lines else []


def _totals(
    ads: Sequence[ClassAd],
    label: Callable[[ClassAd], str],
    columns: Sequence[TableColumn],
    cells: Callable[[Sequence[ClassAd]], Sequence[object]],
) -> list[str]:
    if not ads:
        return []
    groups = defaultdict(list)
    for ad in ads:
        groups[label(ad)].append(ad)
    rows = [[name, *cells(groups[name])] for name in sorted(groups)]
    heading, *lines, total = table([right("", 14), *columns], [*rows, ["Total", *cells(ads)]])
    return ["", heading, "", *lines, "", total]


def _state_totals(slots: Sequence[ClassAd], label: Callable[[ClassAd], str]) -> list[str]:
    def cells(group: Sequence[ClassAd]) -> list[int]:
        states = Counter(slot.string("State") for slot in group)
        return [len(group), *(states[state] for state in _STATE_HEADINGS)]

    return _totals(slots, label, [right(heading) for heading in ("Total", *_STATE_HEADINGS.values())], cells)


def _job_counts(submitters: Sequence[ClassAd]) -> list[float]:
    return [_sum(submitters, name) for name in _JOB_COUNTS]


def _sum(ads: Iterable[ClassAd], name: str) -> float:
    return sum(ad.number(name, 0) for ad in ads)


def _which(slot: ClassAd) -> list[str]:
    return [slot.string(column.heading, "") for column in _WHICH]


def _short_name(slot: ClassAd) -> str:
    return slot.string("Name", "").partition("@")[0]


def _platform(slot: ClassAd) -> str:
    return f"{slot.string('Arch', '?')}/{slot.string('OpSys', '?')}"


def _short_platform(slot: ClassAd) -> str:
    arch = slot.string("Arch", "?")
    return f"{'x64' if arch == 'X86_64' else arch}/{slot.string('OpSysAndVer') or slot.string('OpSys', '?')}"


def _load(slot: ClassAd) -> str:
    return f"{slot.number('CondorLoadAvg', slot.number('LoadAvg', 0)):.3f}"


def _reading(*names: str) -> tuple[str, ...]:
    which = ("MyType", "Name", "Machine", "Arch", "OpSys")
    return (*which, "State", "Activity", "LoadAvg", "CondorLoadAvg", *names)


EACH_SLOT = View(_reading("Memory", "EnteredCurrentActivity"), _each_slot)
TOTALS = View(_reading(), _only_totals)
CLAIMS = View(_reading("RemoteUser", "ClientMachine", "Mips", "KFlops"), _claims)
COMPACT = View(
    _reading(*_KIND, "Cpus", "Gpus", "Memory", "TotalCpus", "TotalLoadAvg", "RecentJobStarts"), _compact
)
SUBMITTERS = View(("Name", "Machine", *_JOB_COUNTS), _submitters)
