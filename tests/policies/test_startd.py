"""The divisions here are those that a real startd made of 8 CPUs, 10,000 MB and 1,000,000 KB."""

import pytest

from classads.ad import ClassAd
from classads.errors import InputError
from classads.scalar import evaluate
from policies.loading import load_text
from policies.startd import divide


def machine(text):
    return divide(load_text(text), cpus=8, memory=10_000, disk=1_000_000)


@pytest.mark.parametrize(
    ("text", "slots"),
    [
        ("", [(True, 8, 10_000, 1_000_000)]),
        ("NUM_SLOTS = 3", [(True, 2, 3333, 333_333)] * 3),
        ("SLOT_TYPE_0_PARTITIONABLE = false", [(False, 1, 1250, 125_000)] * 8),
        ("use FEATURE : StaticSlots", [(False, 1, 1250, 125_000)] * 8),
        ("SLOT_TYPE_1 = 30%\nNUM_SLOTS_TYPE_1 = 3\nNUM_SLOTS = 7", [(False, 2, 3000, 300_000)] * 3),
        ("SLOT_TYPE_1 = cpus=2\nNUM_SLOTS_TYPE_1 = 2", [(False, 2, 5000, 500_000)] * 2),
        (
            "SLOT_TYPE_1 = c=0.5 m=10%\nNUM_SLOTS_TYPE_1 = 2\n"
            "SLOT_TYPE_2 = cpus=1.5, 25%\nNUM_SLOTS_TYPE_2 = 1",
            [(False, 1, 1000, 375_000)] * 2 + [(False, 1, 2500, 250_000)],
        ),
        (
            """SLOT_TYPE_1 = 1/3
            NUM_SLOTS_TYPE_1 = 2
            SLOT_TYPE_2 = cpus=1, ram=1G
            NUM_SLOTS_TYPE_2 = 1
            use FEATURE : PartitionableSlot(3, auto)
            RESERVED_MEMORY = 1000""",
            [(False, 2, 3000, 333_333)] * 2 + [(False, 1, 1024, 166_667), (True, 1, 1976, 166_667)],
        ),
    ],
)
def test_the_machine_is_divided_as_a_startd_divides_it(text, slots):
    assert [(slot.partitionable, *slot.resources.values()) for slot in machine(text).slots] == slots


def test_the_policy_may_claim_other_resources_than_were_detected():
    totals = machine("NUM_CPUS = 2 * $(DETECTED_CPUS)\nMEMORY = $(DETECTED_MEMORY) / 4").totals

    assert (totals["Cpus"], totals["Memory"]) == (16, 2500)


def test_custom_resources_are_counted_or_named_and_none_is_left_over():
    first, second = machine("MACHINE_RESOURCE_GPUs = a b c\nMACHINE_RESOURCE_Tok = 5\nNUM_SLOTS = 2").slots

    assert (first.devices, second.devices) == ({"GPUs": ("a", "b")}, {"GPUs": ("c",)})
    assert [(slot.resources["GPUs"], slot.resources["Tok"]) for slot in (first, second)] == [(2, 3), (1, 2)]


def test_an_inventory_command_is_not_run_and_a_warning_says_what_to_write():
    assert (
        "list the devices in MACHINE_RESOURCE_Disks"
        in machine("MACHINE_RESOURCE_INVENTORY_Disks = a").warnings[0]
    )
    assert machine("use FEATURE : GPUs").warnings == ()


def test_a_slots_own_knob_beats_its_types_which_beats_the_plain_one():
    slots = machine("""
        NUM_SLOTS_TYPE_1 = 2
        NUM_SLOTS_TYPE_2 = 1
        RANK = 1
        SLOT_TYPE_1_RANK = 2
        SLOT2_RANK = 3
        STARTD.MachineMaxVacateTime = 5
    """).slots

    assert [evaluate(slot.rules.rank) for slot in slots] == [2, 3, 1]
    assert [evaluate(slot.rules.machinemaxvacatetime) for slot in slots] == [5, 5, 5]


def test_startd_attrs_are_published_by_slot_and_a_broken_one_earns_a_warning():
    divided = machine("""
        NUM_SLOTS = 2
        STARTD_ATTRS = Site, Broken, Unset
        SLOT1_STARTD_ATTRS = Extra
        Site = "north"
        SLOT2_Site = "south"
        Broken = two words
        Extra = 3
    """)

    assert [dict(ClassAd(slot.attributes)) for slot in divided.slots] == [
        {"Site": "north", "Extra": 3},
        {"Site": "south"},
    ]
    assert ["line 7: Broken" in warning for warning in divided.warnings] == [True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("START = Owner ==", "START"),
        ("NUM_SLOTS = 16", "need 16 Cpus, and the machine has 8"),
        ("NUM_SLOTS = 1000000000", "out of range"),
        ("SLOT_TYPE_1 = half\nNUM_SLOTS_TYPE_1 = 1", "not a share"),
        ("SLOT_TYPE_1 = 4\nNUM_SLOTS_TYPE_1 = 1", "names no resource"),
        ("SLOT_TYPE_1 = gpus=1\nNUM_SLOTS_TYPE_1 = 1", "has no 'gpus'"),
        ("MACHINE_RESOURCE_Memory = 1", "no custom resource"),
        ("include : $(IsStartd).conf", "does not exist"),
    ],
)
def test_a_fault_in_the_slots_matters_only_when_they_are_made(text, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "false.conf").touch()
    policy = load_text(text)

    with pytest.raises(InputError, match=cause) as raised:
        divide(policy, cpus=8, memory=1000)
    assert raised.value.line == 1
