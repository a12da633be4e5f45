"""`check`, `site` and `replay` beside a real pool."""

import gzip
import json

import pytest

from tests.pools.htcondor.private_pool import until

pytestmark = pytest.mark.htcondor


def test_a_policy_is_held_against_the_real_ads(pool, tmp_path):
    pool.submit("alice", '+Experiment = "x"')
    (tmp_path / "next.conf").write_text('START = Room == "attic"\nPREEMPTION_RANK = TARGET.Experimnet == "x"')

    own = json.loads(pool.negotiator("check", pool.config, "--json").stdout)
    other = json.loads(pool.negotiator("check", tmp_path / "next.conf", "--json").stdout)

    assert [it["code"] for it in own["findings"] if it["code"] != "ignored-knob"] == ["open-sponsor"]
    assert other["pool"] == {"slots": 8, "jobs": 1}
    found = [(it["code"], it["suggestion"]) for it in other["findings"]]
    assert found == [("always-false", None), ("unknown-attribute", "Experiment")]


def test_the_site_is_described_by_its_startds(pool):
    site = json.loads(pool.negotiator("site", "--json").stdout)

    assert (site["Sponsors"], site["GuestRunTime"], site["GuestCpus"]) == (["sponsor"], 0, 14)


def test_a_real_cycle_repeats_and_holds_no_claim_id(pool, negotiate):
    pool.submit("alice", 'environment = "KEY=hush"', count=3)
    pool.await_idle_jobs(3)
    daemon = negotiate()

    first = until(lambda: json.loads(daemon.run("replay", "--list", "--json").stdout))[0]

    again = json.loads(daemon.run("replay", first["number"], "--json").stdout)
    assert (again["same"], len(again["matches"])) == (True, 3)
    with gzip.open(first["file"], "rt") as file:
        text = file.read().lower()
    assert "hush" not in text and "claimid" not in text and "cryptomethods" not in text
