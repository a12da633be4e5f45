"""`negotiator simulate`, and its report."""

import re
from pathlib import Path

import pytest

from tests.simulation.scenario import ONE_SLOT, SPONSORED, job

COMMAND = "simulate --workload jobs.ads --policy site.conf"


@pytest.fixture(autouse=True)
def files(cli):
    ads = job("<script>x</script>", 0, 1000), job("cms", 300, 200), job("cms", 0, 1, "RequestCpus = 9")
    Path("jobs.ads").write_text("\n".join(map(str, ads)))
    Path("site.conf").write_text(ONE_SLOT + SPONSORED)
    Path("patient.conf").write_text("use POLICY : GuaranteedRunTime")


def test_each_compared_file_is_one_more_run_on_top_of_the_base(cli):
    Path("empty.conf").touch()
    runs = cli(f"{COMMAND} --compare patient.conf --compare empty.conf --json").json["runs"]
    names = ("name", "completed", "evictions", "most_evictions_of_one_job", "lost_cpu_seconds")
    assert [[run[name] for name in names] for run in runs] == [
        ["base", 2, 1, 1, 300],
        ["patient", 2, 0, 0, 0],
        ["empty", 2, 1, 1, 300],
    ]
    assert runs[1]["vos"]["cms"]["wait_p95"] == 700
    assert runs[0]["unfinished"][0]["jobs"] == ["1.2"]


def test_the_tables_name_the_jobs_that_cannot_run(cli):
    result = cli(COMMAND)
    assert "Can never finish (too-big): 1.2." in result.out
    assert ["(pool)", "2/3"] in [row[:2] for row in result.rows]
    assert not result.err


def test_the_report_stands_alone_and_keeps_text_as_text(cli):
    assert cli(f"{COMMAND} --compare patient.conf --report runs.html").status == 0
    page = Path("runs.html").read_text()
    assert page.count("<svg") == 5
    assert "&lt;script&gt;x" in page
    assert not re.search(r"<script|src=|href=|url\(|\bnan\b", page)


def test_a_report_is_written_when_nothing_ran(cli):
    Path("site.conf").write_text("START = false")
    assert cli(f"{COMMAND} --report runs.html").status == 0
    assert "slot-requirements" in Path("runs.html").read_text()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--compare missing.conf", "missing.conf"),
        ("--report nowhere/runs.html", "no such directory"),
        ("--workload empty", "holds no job"),
        ("--workload untimed.ad", "untimed.ad: job 1.0 has no SimulatedRuntime"),
        ("--slots empty", "holds no slot"),
        ("--slots jobs.ads", "holds jobs, not slots"),
    ],
)
def test_bad_input_is_refused_before_any_run(cli, more, message):
    Path("empty").touch()
    Path("untimed.ad").write_text('[ MyType = "Gang"; Replicas = 2 ]')
    result = cli(f"{COMMAND} {more}")
    assert (result.status, result.out) == (2, "")
    assert message in result.err
