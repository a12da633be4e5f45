"""`check` and `site` from the command line."""

import json
from pathlib import Path

import pytest

from classads.formats.reading import read_ads
from classads.formats.writing import write
from tests.cycle.gangs.world import SPONSORED
from tests.cycle.scenario import claimed, slot, slots
from tests.daemon.running import shell_job, until

MISSPELT = """\
PREEMPTION_REQUIRMENTS = False
NEGOTIATOR_PRE_JOB_RANK = Memroy
GROUP_NAMES = physics
GROUP_QUOTA_phisics = 10
"""


def test_a_misspelt_knob_attribute_and_group_are_each_named_with_the_nearest_name(cli):
    Path("site.conf").write_text(MISSPELT)

    result = cli("check site.conf")

    assert result.status == 0
    for line, (wrong, right) in {
        1: ("PREEMPTION_REQUIRMENTS", "PREEMPTION_REQUIREMENTS"),
        2: ("Memroy", "Memory"),
        4: ("phisics", "physics"),
    }.items():
        [finding] = [part for part in result.out.split("\n\n") if part.startswith(f"site.conf:{line}:")]
        assert wrong in finding.splitlines()[0] and finding.endswith(f"did you mean {right}?")
    assert "no job of physics can run" in result.out
    assert cli("check site.conf --strict").status == 1


def test_an_error_is_bad_input_and_is_still_json(cli):
    Path("site.conf").write_text("# first\nPREEMPTION_REQUIREMENTS = (RemoteUserPrio > 2\n")

    result = cli("check site.conf --json")

    report = json.loads(result.out)
    assert (result.status, report["errors"], report["pool"]) == (2, 1, None)
    assert [(it["file"], it["line"], it["code"]) for it in report["findings"]] == [("site.conf", 2, "syntax")]
    assert cli("check missing.conf").status == 2


def test_the_pool_is_that_of_the_files_or_else_the_daemons(cli, start_daemon):
    Path("site.conf").write_text("START = Memory > 5000")
    Path("slots.ads").write_text(write(slots(2, cpus=8), "long"))
    assert cli("check site.conf").out == "0 errors, 0 warnings, 0 notes; checked with no pool\n"
    assert cli("check site.conf --state nowhere").status == 1

    cli.use(start_daemon())

    assert [it["code"] for it in cli("check site.conf -json").json["findings"]] == ["always-false"]
    assert cli("check site.conf --slots slots.ads").out.endswith(
        "0 notes; checked against 2 slots and 0 jobs\n"
    )


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("", {"Sponsors": [], "GuestsCanBeEvicted": False, "GuestStartDelay": 0, "GuestCpus": 4}),
        (
            "use POLICY : SponsorFirst(cms atlas), GuaranteedRunTime(7200), DelayedGuestStart(90)",
            {"Sponsors": ["atlas", "cms"], "GuestRunTime": 7200, "GuestStartDelay": 90, "GuestFreeCpus": 4},
        ),
        (
            'RANK = Owner == "ann"\nMAXJOBRETIREMENTTIME = ifThenElse(Owner == "ann", 9999, 60)',
            {"Sponsors": ["ann"], "GuestRunTime": 60, "GuestsCanBeEvicted": True},
        ),
        (
            'NUM_SLOTS = 4\nSLOT_TYPE_0_PARTITIONABLE = false\nSTART = SlotID > 3 || VO == "cms"',
            {"GuestCpus": 1},
        ),
        ('START = VO == "cms"', {"GuestCpus": 0, "GuestRunTime": None, "TotalCpus": 4}),
        ("use POLICY : Hold_If_Memory_Exceeded", {"GuestsCanBeEvicted": False, "GuestRunTime": None}),
        ("PREEMPT = MemoryUsage > Memory || TotalJobRunTime > 60", {"GuestsCanBeEvicted": True}),
        ("use POLICY : AllVOsEqual", {"Sponsors": [], "GuestsCanBeEvicted": False}),
    ],
)
def test_site_says_what_a_policy_means_for_a_guest(cli, policy, expected):
    Path("site.conf").write_text(f"NUM_CPUS = 4\n{policy}")

    published = cli("site --policy site.conf --json").json

    assert {name: published[name] for name in expected} == expected


def test_site_gives_the_worst_of_slots_that_differ(cli):
    pool = [
        slot("slot1@a", 4, MaxJobRetirementTime=600, Rank=SPONSORED),
        claimed(slot("slot1@b", MaxJobRetirementTime=60), "bob"),
    ]
    Path("slots.ads").write_text(write(pool, "long"))

    [ad] = read_ads(cli("site --slots slots.ads").out)

    assert (ad["MyType"], ad["GuestRunTime"], ad["GuestCpus"], ad["GuestFreeCpus"]) == (
        "SitePolicy",
        60,
        5,
        4,
    )


def test_the_daemons_site_counts_its_evictions(cli, start_daemon):
    daemon = cli.use(start_daemon("NUM_CPUS = 1\nuse POLICY : SponsorFirst(cms)"))
    [guest] = daemon.submit(shell_job("sleep 600"))
    daemon.wait_for(guest, "JobStatus == 2")
    daemon.submit(shell_job("sleep 600", 'VO = "cms"'))
    until(daemon.client.evictions)

    published = cli("site --json").json

    assert (published["Sponsors"], published["RecentEvictions"], published["EvictionsPerHour"]) == (
        ["cms"],
        1,
        1,
    )
