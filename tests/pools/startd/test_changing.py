"""Reconfig and restart under running jobs."""

import json

import pytest

from classads.errors import InputError
from negotiator.pools.startd import events
from tests.pools.startd.scenario import SPONSORED, Pool, match
from tests.pools.startd.test_advertised import slot

TWO_STATIC = "NUM_SLOTS_TYPE_1 = 2\nSLOT_TYPE_1 = 50%"


def test_a_new_policy_applies_to_running_jobs():
    pool = Pool(SPONSORED)
    pool.plan(match("1.0"))
    assert pool.configure("PREEMPT = true") == ["Retiring 1.0", "Terminate 1.0"]


def test_a_slot_that_shrinks_below_its_jobs_drains_until_they_fit():
    pool = Pool()
    pool.plan(match("1.0", cpus=2), match("2.0"))
    assert pool.configure("NUM_CPUS = 2") == []
    assert pool.plan(match("3.0")) == ["Refused 3.0"]
    pool.exit("1.0")
    assert pool.says("slot1@a", "State", "Cpus") == ("Unclaimed", 1)


def test_a_slot_that_is_configured_away_stays_until_its_job_ends():
    pool = Pool(TWO_STATIC)
    pool.plan(match("1.0", "slot2@a"))
    pool.configure("")
    assert pool.says("slot2@a", "State", "Requirements") == ("Claimed", False)
    assert pool.exit("1.0") == ["Finished 1.0"]
    assert list(pool.ads) == ["slot1@a"]


def test_a_restored_machine_goes_on_where_the_stored_one_stopped():
    pool = Pool(SPONSORED)
    pool.plan(match("1.0", cpus=3.5))
    pool.plan(match("2.0", owner="sponsor", cpus=2, victims=["slot1_1@a"]))
    before = pool.ads, pool.machine.in_flight()
    pool.reload()
    assert (pool.ads, pool.machine.in_flight()) == before
    assert (pool.at(1), pool.deadline, pool.at(90)) == ([], 90, ["Terminate 1.0"])


def test_a_restart_requeues_local_jobs_and_leaves_advertised_ones_running():
    pool = Pool()
    pool.advertise(slot())
    pool.plan(match("1.0"), match("2.0", "n"))
    pool.reload()
    assert pool.send(events.Restarted()) == ["Requeue 1.0"]
    assert pool.exit("2.0", slot="n") == ["Finished 2.0"]


def test_records_of_another_version_are_refused():
    pool = Pool()
    pool.records = {key: json.dumps(json.loads(text) | {"version": 99}) for key, text in pool.records.items()}
    with pytest.raises(InputError, match="version 99"):
        pool.reload()
