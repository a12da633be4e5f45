"""Rules between roles, and spreads that count more than the gang's own members."""

from collections import Counter

import pytest

from classads.formats.reading import read_ads
from tests.cycle.scenario import decide, pslot, reasons

BETWEEN = '{ [ By = TARGET.Rack; Roles = { "w" }; To = { "ps" } ] }'


def placed(cpus, text):
    """The members in each rack, given the CPUs of its one machine. The rack "-" is undefined."""
    slots = [pslot(f"slot1@{rack}", n, **({"Rack": rack} if rack != "-" else {})) for rack, n in cpus.items()]
    plan = decide(slots, read_ads(f'[ MyType = "Gang"; Name = "g"; ClusterId = 1; Owner = "ann"; {text} ]'))
    return Counter(f"{match.role}@{match.slot[6:]}" for match in plan.matches), set(reasons(plan).values())


def roles(ps, workers):
    ps, workers = f'[ Name = "ps"; Replicas = {ps} ]', f'[ Name = "w"; Replicas = {workers} ]'
    return f"RequestCpus = 1; RequestMemory = 1; Roles = {{ {ps}, {workers} }}"


def test_workers_share_a_rack_with_each_other_but_not_with_a_server():
    text = f"{roles(2, 4)}; RoleAntiAffinity = {BETWEEN}"
    assert placed({"a": 4, "b": 2}, text) == ({"w@a": 4, "ps@b": 2}, set())
    assert placed({"a": 3, "b": 3}, text) == ({}, {"topology"})


def test_each_worker_has_a_server_in_its_rack():
    text = f"{roles(2, 4)}; RoleAffinity = {BETWEEN}"
    assert placed({"a": 3, "b": 3}, text)[0] == {"w@a": 2, "ps@a": 1, "w@b": 2, "ps@b": 1}
    assert placed({"a": 2, "b": 2, "c": 2}, text)[0] == {}


@pytest.mark.parametrize(
    ("cpus", "entry", "counts"),
    [
        ({"a": 9, "b": 9}, 'Over = true; By = TARGET.Rack; Present = (TARGET.Rack == "a") * 2', [2, 4]),
        ({"a": 9, "b": 9}, "By = TARGET.Rack; MinDomains = 3", [1, 1]),
        ({"a": 9, "b": 9, "off": 9}, "By = TARGET.Rack", [3, 3]),
        ({"a": 9, "b": 9, "off": 9}, "By = TARGET.Rack; Over = true", [1, 1]),
        ({"a": 1, "-": 5}, "By = TARGET.Rack; MaxPerDomain = 1", [1]),
        ({"a": 1, "-": 5}, "By = TARGET.Rack; MaxPerDomain = 1; AllowUndefined = true", [1, 5]),
    ],
)
def test_what_a_spread_counts(cpus, entry, counts):
    member = 'RequestCpus = 1; RequestMemory = 1; Requirements = TARGET.Rack isnt "off"'
    found, _ = placed(cpus, f"Replicas = 6; MinAvailable = 1; {member}; Spread = {{ [ {entry} ] }}")
    assert sorted(found.values()) == counts
