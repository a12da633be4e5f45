import pytest

import classads
import policies
from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.pools.embedded.slots import configure
from tests.pools.startd.scenario import HOST, Pool

REQUESTS = {"RequestCpus": 1, "RequestMemory": 128, "RequestDisk": 50}


@pytest.mark.parametrize(
    "requirements",
    [
        'TARGET.Arch == "X86_64" && TARGET.OpSys == "LINUX"',
        'versionGE(split(TARGET.CondorVersion)[1], "25.12.0") || TARGET.Disk >= RequestDisk',
        "TARGET.Memory >= RequestMemory && TARGET.Disk >= RequestDisk",
        'TARGET.FileSystemDomain == "example.org" && TARGET.HasFileTransfer',
    ],
)
def test_the_default_slot_meets_what_condor_submit_requires(requirements):
    [slot] = Pool("FILESYSTEM_DOMAIN = example.org").ads.values()
    assert classads.evaluate(requirements, ClassAd(REQUESTS), slot) is True


@pytest.mark.parametrize(
    ("request_", "fits"),
    [({}, True), ({"RequestMemory": 5000}, False), ({"RequestGPUs": 1}, True), ({"RequestGPUs": 2}, False)],
)
def test_a_slot_accepts_what_fits(request_, fits):
    [slot] = Pool("MACHINE_RESOURCE_GPUs = 1").ads.values()
    assert classads.evaluate("Requirements", slot, ClassAd(REQUESTS | request_)) is fits


def test_slot_types_and_site_attributes():
    pool = Pool("""
        SLOT_TYPE_1 = cpus=1, memory=1024
        NUM_SLOTS_TYPE_1 = 1
        SLOT_TYPE_2 = cpus=3
        NUM_SLOTS_TYPE_2 = 1
        SLOT_TYPE_2_PARTITIONABLE = true
        Rack = "r1"
        STARTD_ATTRS = Rack
    """)
    assert pool.says("slot1@a", "SlotType", "Cpus", "Memory", "Rack") == ("Static", 1, 1024, "r1")
    assert pool.says("slot2@a", "SlotType", "Cpus", "Memory", "Rack") == ("Partitionable", 3, 3072, "r1")


@pytest.mark.parametrize("knob", ["START", "RANK"])
def test_a_broken_slot_policy_loads_but_makes_no_slots(tmp_path, knob):
    path = tmp_path / "site.conf"
    path.write_text(f"NUM_CPUS = 2\n{knob} = (Owner == \n")
    policy = policies.load(path)
    with pytest.raises(InputError, match=r"site\.conf:2"):
        configure(policy, HOST)
