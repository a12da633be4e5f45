"""Each policy of the library does what its comment says, in a simulated pool."""

import pytest

from policies.language.templates import LIBRARY
from policies.loading import load, load_text
from policies.startd import common_rules
from tests.cycle.scenario import pslot, slot
from tests.simulation.scenario import ONE_SLOT, job, simulate, stays

SPONSOR_FIRST = "use POLICY : SponsorFirst(atlas cms)\n"
GUEST, SPONSOR = job("d0", 0, 1000), job("cms", 120, 60)


@pytest.mark.parametrize(
    ("attributes", "evictions"),
    [
        ('VO = "cms"', 1),
        ('x509UserProxyVOName = "ATLAS"', 1),
        ('AcctGroup = "cms.higgs"', 1),
        ('AccountingGroup = "cms.higgs.ann"', 1),
        ('Owner = "cms"', 1),
        ('Owner = "cms"; VO = "d0"', 0),
        ("VO = 5", 0),
        ("", 0),
    ],
)
def test_a_sponsor_is_known_by_its_vo(attributes, evictions):
    run = simulate("NUM_CPUS = 1\n" + SPONSOR_FIRST, GUEST, job("ann", 120, 60, attributes))
    assert (run.pool.completed, run.pool.evictions) == (2, evictions)


@pytest.mark.parametrize(
    "name", ["SponsorFirst", "GuaranteedRunTime", "DelayedGuestStart", "IdleSlotsFirst", "Pack"]
)
def test_a_file_of_the_library_can_be_read_as_it_is(name):
    as_file, as_template = load(LIBRARY / f"{name}.conf", environment={}), load_text(f"use POLICY : {name}")
    assert common_rules(as_file) == common_rules(as_template)
    assert as_file.negotiator_pre_job_rank is as_template.negotiator_pre_job_rank


@pytest.mark.parametrize(
    ("option", "sponsor_starts"),
    [
        ("SponsorFirst(cms, 300)", 300),
        ("GuaranteedRunTime(600)", 600),
        ("GuaranteedRunTime", 1000),
        ("AllVOsEqual", 1000),
    ],
)
def test_how_long_the_sponsor_waits(option, sponsor_starts):
    run = simulate(f"{ONE_SLOT}{SPONSOR_FIRST}use POLICY : {option}", GUEST, SPONSOR)
    assert stays(run, "cms")[0][0] == sponsor_starts


def test_a_delay_keeps_the_start_that_it_is_added_to():
    policy = f'{ONE_SLOT}START = TARGET.Owner != "x"\nuse POLICY : DelayedGuestStart\n{SPONSOR_FIRST}'
    run = simulate(policy, GUEST, SPONSOR, job("x", 0, 10))
    assert (stays(run, "cms"), stays(run, "d0"), stays(run, "x")) == ([(120, 180)], [(780, 1780)], [])


@pytest.mark.parametrize("kind", [slot, pslot])
@pytest.mark.parametrize(("option", "evictions"), [("", 1), ("use POLICY : IdleSlotsFirst", 0)])
def test_idle_room_comes_before_a_machine_of_ones_own(kind, option, evictions):
    slots = [kind("slot1@own", 1, TotalSlotCpus=1, Rank='TARGET.Owner == "cms"'), kind("slot1@other", 2)]
    run = simulate(f"ALLOW_PSLOT_PREEMPTION = true\n{option}", GUEST, SPONSOR, slots=slots)
    assert run.pool.evictions == evictions


@pytest.mark.parametrize(
    ("option", "machines"), [("Pack", "aaaa"), ("Spread", "aabb"), ("Spread(Memory)", "aabb")]
)
def test_pack_and_spread(option, machines):
    slots = [pslot(f"slot1@{name}", 4) for name in "ab"]
    run = simulate(f"use POLICY : {option}", *[GUEST] * 4, slots=slots)
    assert "".join(sorted(stay.slot[-1] for stay in run.job_runs)) == machines
