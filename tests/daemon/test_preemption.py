"""The two cases of the Open Science Grid, with a real daemon and real processes."""

import time
from pathlib import Path

import pytest

from tests.daemon.running import shell_job, until

STATIC = "NUM_CPUS = 1\nNUM_SLOTS = 1\n"
PARTITIONABLE = "NUM_CPUS = 1\n"
on_both_kinds_of_slot = pytest.mark.parametrize(
    "slots", [STATIC, PARTITIONABLE], ids=["static", "partitionable"]
)

SPONSOR_FIRST = """
RANK = TARGET.VO =?= "cms"
MAXJOBRETIREMENTTIME = {retirement}
MachineMaxVacateTime = 2
NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = {early}
"""
# It notes SIGTERM and goes on, and so does a child in its process group.
STUBBORN = """
(trap '' TERM; exec sleep 600) & echo $! > child
trap 'date +%s >> terminated' TERM
touch ready
while :; do sleep 0.1; done
"""


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@on_both_kinds_of_slot
def test_a_guest_waits_out_the_start_delay_and_a_sponsor_does_not(start_daemon, slots):
    delay = (
        'TARGET.VO =?= "cms" || isUndefined(LastHeardFrom) || LastHeardFrom - EnteredCurrentState > $(DELAY)'
    )
    daemon = start_daemon(f"{slots}START = {delay}\nDELAY = 3600")
    [guest] = daemon.submit(shell_job("true", 'VO = "d0"'))
    daemon.wait_for(guest, 'IdleReason == "slot-requirements"')
    [sponsor] = daemon.submit(shell_job("true", 'VO = "cms"'))
    daemon.wait_for(sponsor, "JobStatus == 4")
    assert daemon.job(guest)["NumJobStarts"] == 0

    idle_since = daemon.client.slots()[0]["EnteredCurrentState"]
    daemon.write_policy(f"{slots}START = {delay}\nDELAY = 4")
    daemon.client.reconfig()
    assert daemon.wait_for(guest, "JobStatus == 4")["JobStartDate"] > idle_since + 4


@on_both_kinds_of_slot
@pytest.mark.parametrize("early", [False, True], ids=["matched-after", "matched-early"])
def test_a_sponsor_evicts_a_guest_only_after_its_retirement(start_daemon, slots, early):
    daemon = start_daemon(slots + SPONSOR_FIRST.format(retirement=6, early=early))
    [guest] = daemon.submit(shell_job(STUBBORN, 'VO = "d0"'))
    until((daemon.directory / "ready").exists)
    began = daemon.job(guest)["JobStartDate"]
    [sponsor] = daemon.submit(shell_job("sleep 600", 'VO = "cms"'))

    assert daemon.wait_for(sponsor, "JobStatus == 2")["JobStartDate"] >= began + 6
    assert int((daemon.directory / "terminated").read_text().split()[0]) >= began + 4
    assert not is_alive(int((daemon.directory / "child").read_text()))
    requeued = daemon.job(guest)
    assert (requeued["JobStatus"], requeued["NumJobStarts"], requeued["NumVacates"]) == (1, 1, 1)

    daemon.wait_for_cycle()
    [eviction] = daemon.client.evictions()
    expected = {
        "job": guest,
        "by": sponsor,
        "vo": "d0",
        "by_vo": "cms",
        "reason": "rank",
        "outcome": "evicted",
    }
    assert expected.items() <= eviction.items()
    assert (eviction["retires_at"], eviction["retirement"]) == (began + 6, 6)
    assert eviction["lost_cpu_seconds"] == eviction["ended_at"] - began
    assert "RANK" in eviction["rule"].upper()
    assert [(row["job"], row["preempts"]) for row in daemon.client.matches()] == [
        (guest, None),
        (sponsor, "rank"),
    ]
    assert daemon.client.evictions(by="cms") == daemon.client.evictions(by=sponsor) == [eviction]
    assert daemon.client.evictions(by="d0") == daemon.client.evictions(since=int(time.time()) + 9) == []
    metrics = daemon.client.metrics()
    assert 'negotiator_evictions_total{reason="rank"} 1.0' in metrics
    assert (
        f'negotiator_lost_cpu_seconds_total{{reason="rank"}} {float(eviction["lost_cpu_seconds"])}' in metrics
    )


def test_a_slot_can_evict_by_its_own_rule_and_have_the_job_held(start_daemon):
    daemon = start_daemon('PREEMPT = time() > JobStart\nWANT_HOLD = true\nWANT_HOLD_REASON = "too slow"')
    [job] = daemon.submit(shell_job("sleep 600"))
    held = daemon.wait_for(job, "JobStatus == 5")
    assert (held["HoldReason"], held["HoldReasonCode"]) == ("too slow", 21)
    assert [(row["job"], row["by"]) for row in daemon.client.evictions(by="policy")] == [(job, None)]


def test_a_guest_is_spared_when_the_sponsor_is_removed_or_it_ends_in_time(start_daemon):
    daemon = start_daemon(STATIC + SPONSOR_FIRST.format(retirement=3600, early=True))
    [guest] = daemon.submit(shell_job("until [ -e enough ]; do sleep 0.1; done"))
    daemon.wait_for(guest, "JobStatus == 2")
    [first] = daemon.submit(shell_job("true", 'VO = "cms"'))
    daemon.wait_for(first, 'IdleReason == "retirement"')
    assert [row["outcome"] for row in daemon.client.evictions()] == ["retiring"]
    daemon.client.remove(first)
    assert [row["outcome"] for row in daemon.client.evictions()] == ["spared"]

    [second] = daemon.submit(shell_job("true", 'VO = "cms"'))
    daemon.wait_for(second, 'IdleReason == "retirement"')
    (daemon.directory / "enough").touch()
    daemon.wait_for(second, "JobStatus == 4")
    assert daemon.job(guest)["JobStatus"] == 4
    assert [(row["outcome"], row["lost_cpu_seconds"]) for row in daemon.client.evictions()] == [
        ("spared", 0)
    ] * 2
