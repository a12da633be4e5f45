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
    assert page.count("<svg") == 7
    assert "&lt;script&gt;x" in page
    assert not re.search(r"<script|src=|href=|url\(|\bnan\b", page)


def test_the_report_opens_with_the_conclusion_and_what_each_run_changed(cli):
    Path("patient.conf").write_text("# Be patient.\nuse POLICY : GuaranteedRunTime")
    cli(f"{COMMAND} --compare patient.conf --report runs.html")
    opening, first_table = Path("runs.html").read_text().partition("<body>")[2].split("<table>")[:2]
    assert "Least work is lost under patient" in opening and "The sponsor waits least under base" in opening
    assert "<pre>use POLICY : GuaranteedRunTime</pre>" in opening
    assert "Sponsor" in first_table and "Guests" in first_table


def test_pools_are_compared_and_the_resource_that_binds_is_named(cli):
    node = '[ Name = "{}"; PartitionableSlot = true; Cpus = 64; Memory = 99999; Disk = 1e9; GPUs = {} ]'
    Path("pool.ads").write_text(node.format("a", 1))
    Path("more.ads").write_text(node.format("b", 2))
    Path("jobs.ads").write_text("\n".join([str(job("ann", 0, 1000, "RequestGpus = 1"))] * 3))
    command = "simulate --workload jobs.ads --slots pool.ads --add-slots more.ads --other-slots more.ads"
    runs = cli(f"{command} --json").json["runs"]
    assert [(run["name"], run["gpus"], run["wait_max"]) for run in runs] == [
        ("base", 1, 2000),
        ("more", 3, 0),
        ("more (2)", 2, 1000),
    ]
    assert (runs[0]["gpu_utilization"], runs[0]["useful_gpu_seconds"]) == (1, 3000)
    assert [run["bottleneck"] for run in runs[:2]] == [{"resource": "GPUs", "claimed": 1}, None]
    assert "The pool is short of GPUs" in cli(command).out


def test_slots_can_be_added_to_the_policys_own_machine(cli):
    Path("more.ads").write_text('[ Name = "b"; Cpus = 1; Memory = 9999; Disk = 1e9 ]')
    base, more = cli(f"{COMMAND} --add-slots more.ads --json").json["runs"]
    assert (base["cpus"], more["cpus"]) == (1, 2)


def test_subgroups_are_shown_under_their_vo(cli):
    ads = [job("ann", 0, 10, f'AcctGroup = "cms.{name}"') for name in ("prod", "prod", "test")]
    Path("jobs.ads").write_text("\n".join(map(str, ads)))
    rows = [row[:2] for row in cli(COMMAND).rows if row[0].startswith("cms")]
    assert rows == [["cms", "3/3"], ["cms.prod", "2/2"], ["cms.test", "1/1"]]


def test_one_long_job_does_not_squeeze_the_charts(cli):
    ads = [*(job("ann", 100 * n, 100) for n in range(36)), job("bob", 3600, 30 * 86400)]
    Path("jobs.ads").write_text("\n".join(map(str, ads)))
    cli(f"{COMMAND} --report runs.html")
    page = Path("runs.html").read_text()
    assert "leave out the last 30 d" in page and ">30 min</text>" in page


def test_progress_is_reported_without_a_terminal(cli, monkeypatch):
    monkeypatch.setattr("negotiator.cli.progress.LINE_SECONDS", 0)
    assert "base: 2 of 3 jobs" in cli(COMMAND).err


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
