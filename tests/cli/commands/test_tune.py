"""`negotiator tune`, on a workload small enough to search in seconds."""

from pathlib import Path

import pytest

from tests.simulation.scenario import ONE_SLOT, SPONSORED, job

INPUTS = "--workload jobs.ads --policy site.conf"


@pytest.fixture(autouse=True)
def files(cli, monkeypatch):
    """Twice, a guest's job of 1,000 s is interrupted after 600 s by a short job of the sponsor."""
    monkeypatch.setattr("negotiator.simulation.tuning.search._MOST_ROUNDS", 1)
    ads = [each for at in (0, 9000) for each in (job("ann", at, 1000), job("cms", at + 600, 100))]
    Path("jobs.ads").write_text("\n".join(map(str, ads)))
    Path("site.conf").write_text(ONE_SLOT + SPONSORED)


def test_the_written_file_meets_the_bound_and_loses_what_tune_says(cli):
    found = cli(f"tune {INPUTS} --sponsor-wait 500 --output tuned.conf --json").json
    given, tuned = cli(f"simulate {INPUTS} --compare tuned.conf --json").json["runs"]
    assert (given["lost_cpu_seconds"], tuned["lost_cpu_seconds"]) == (1200, 0)
    assert tuned["sponsor"]["wait_p95"] == found["tuned"]["whole"]["sponsor_wait_p95"] <= 500
    assert found["given"].keys() == {"searched", "held_out", "whole"}
    assert [row["lost_cpu_seconds"] for row in found["trade_off"]][-1] == 0
    assert cli(f"tune {INPUTS} --sponsor-wait 500 --json").json == found


def test_with_stock_the_file_needs_nothing_of_ours_and_can_rank_the_sponsor(cli):
    Path("site.conf").write_text(ONE_SLOT)
    assert cli(f"tune {INPUTS} --sponsor cms --sponsor-wait 0 --stock --output tuned.conf").status == 0
    written = Path("tuned.conf").read_text()
    assert not any(word in written for word in ("use POLICY", "GUEST_MIN", "EVICTED_JOB", "RoomFreedAt"))
    tuned = cli(f"simulate {INPUTS} --stock --compare tuned.conf --json").json["runs"][1]
    assert (tuned["vos"]["cms"]["wait_max"], tuned["completed"]) == (0, 4)


def test_it_says_when_nothing_meets_the_bound_and_writes_nothing(cli):
    Path("jobs.ads").write_text("\n".join(map(str, [job("ann", 0, 10), *[job("cms", 20, 100)] * 3])))
    result = cli(f"tune {INPUTS} --sponsor-wait 60 --output tuned.conf")
    assert result.status == 1 and "Nothing meets the bound" in result.out
    assert not Path("tuned.conf").exists()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--sponsor atlas", "no job in it is the sponsor's"),
        ("--output site.conf", "one of the inputs"),
        ("--output nowhere/tuned.conf", "no such directory"),
        ("--time 0", "raise --time"),
    ],
)
def test_bad_input_is_refused(cli, more, message):
    result = cli(f"tune {INPUTS} --sponsor-wait 60 {more}")
    assert (result.status, result.out) == (2, "")
    assert message in result.err
