"""`replay`, on the cycles of a real daemon in which a sponsor evicted a guest."""

import gzip
import re
import shutil
from pathlib import Path

import pytest

from tests.daemon.running import Daemon, shell_job, until

POLICY = "NUM_CPUS = 1\nGRACE = 0\nuse POLICY : SponsorFirst(cms)\nMAXJOBRETIREMENTTIME = $(GRACE)"


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    daemon = Daemon(tmp_path_factory.mktemp("replay"), POLICY).start()
    try:
        [guest] = daemon.submit(shell_job("sleep 600", 'Environment = "KEY=hush"'))
        daemon.wait_for(guest, "JobStatus == 2")
        [sponsor] = daemon.submit(shell_job("sleep 600", 'VO = "cms"'))
        until(daemon.client.evictions)
        daemon.wait_for(sponsor, "JobStatus == 2")
        daemon.wait_for_cycle()
    finally:
        daemon.stop()
    return daemon


@pytest.fixture
def eviction(cli, stopped):
    cli.use(stopped)
    [row] = [row for row in cli("replay --list --json").json if row["evictions"]]
    return row


def test_every_saved_cycle_repeats_exactly_and_holds_no_environment(cli, stopped):
    cli.use(stopped)
    rows = cli("replay --list --json").json

    assert len(rows) >= 3
    for row in rows:
        again = cli(f"replay {row['number']} --json").json
        assert (again["same"], len(again["matches"]), again["now"]) == (True, row["matches"], row["time"])
        assert b"hush" not in gzip.decompress(Path(row["file"]).read_bytes())
    assert cli("replay").out.startswith(f"Cycle {rows[-1]['number']}, of ")
    assert len(cli("replay --list").rows) == len(rows) + 1


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("--compare", "NEGOTIATOR_CONSIDER_PREEMPTION = false"),
        ("--compare", "GRACE = 3600"),
        ("--compare", "use POLICY : AllVOsEqual"),
        ("--policy", "use POLICY : SponsorFirst(atlas)"),
    ],
)
def test_another_policy_would_have_spared_the_guest(cli, eviction, option, text):
    Path("trial.conf").write_text(text)

    result = cli(f"replay {eviction['number']} {option} trial.conf --json").json

    assert [(it["before"]["job"], it["after"]) for it in result["changed_evictions"]] == [("1.0", None)]
    assert [(it["before"]["job"], it["after"]) for it in result["changed_matches"]] == [("2.0", None)]


def test_a_copied_cycle_shows_its_changes_as_tables(cli, eviction):
    shutil.copy(eviction["file"], "copy.cycle.gz")
    Path("trial.conf").write_text("GRACE = 3600\nNEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true")

    out = cli("replay copy.cycle.gz --compare trial.conf --state nowhere").out

    assert "1 of the evictions would change" in out
    assert re.search(r"\n1\.0 .* evicted for 2\.0 in 0\+00:00:00 +evicted for 2\.0 in 0\+0(0:5|1:0)", out)


def test_a_cycle_that_does_not_repeat_is_a_failure(cli, eviction):
    text = gzip.decompress(Path(eviction["file"]).read_bytes())
    Path("other.gz").write_bytes(gzip.compress(text.replace(b'"by":"2.0"', b'"by":"9.0"')))

    result = cli("replay other.gz")

    assert result.status == 1 and "did not repeat" in result.err


def test_what_is_not_there_is_refused_plainly(cli, eviction):
    Path("notes.txt").write_text("hello")

    assert [cli(f"replay {what}").status for what in ("999", "--state nowhere", "notes.txt", "gone")] == [
        1,
        1,
        2,
        2,
    ]
