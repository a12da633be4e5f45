"""`admit`, `why`, `q -better-analyze` and admission in `submit`, as users meet them."""

import json
from pathlib import Path

import pytest

from classads.formats.writing import write
from classads.parser import parse
from negotiator.cli.views.events import evictions_table
from tests.advice.scenario import template
from tests.cycle.gangs.world import SPONSORED
from tests.cycle.scenario import claimed, jobs, slot, slots
from tests.daemon.running import shell_job, until

FOUR_NODES = (
    '[ MyType = "Gang"; Name = "mpi"; Replicas = 4; RequestCpus = 1; RequestMemory = 64; Cmd = "/bin/true" ]'
)
DEFAULT = "NEGOTIATOR_ADMISSION =\n"  # the daemons of other tests have it off
HUGE = "executable = /bin/true\nrequest_memory = 64000\nqueue\n"


def saved(name, content):
    Path(name).write_text(content if isinstance(content, str) else write(content, "new"))
    return name


def test_admit_and_why_on_files(cli):
    pool, busy = saved("pool.ads", slots(3)), saved("busy.ads", [claimed(each, "bob") for each in slots(4)])
    gang = saved("gang.ad", FOUR_NODES)

    refused = cli(f"admit {gang} --slots {pool} --json")
    assert refused.status == 1
    assert json.loads(refused.out).keys() == {"verdict", "reasons", "fixes"}
    assert "fix: Ask for at most 3 replicas." in cli(f"admit {gang} --slots {pool}").out
    assert cli(f"admit {gang} --slots {pool} --admission warn --json").json["verdict"] == "warn"
    assert cli(f"admit {gang} --slots {busy} --json").json["verdict"] == "warn"
    assert cli(f"why mpi --slots {pool} --jobs {gang} --json").json["reason"] == "gang-no-room"
    assert cli(f"why 1.0 --slots {busy} --jobs {saved('job.ad', jobs('ann'))}").out.startswith(
        "Job 1.0 waits (busy)"
    )
    assert cli(f"why 9.9 --slots {pool}").status == cli(f"admit {gang} --stock").status == 2
    assert cli(f"admit {saved('empty.ad', '')} --slots {pool}").status == 2


def test_admission_on_files_keeps_to_a_time_limit_that_the_policy_sets(cli):
    files = f"{saved('gang.ad', FOUR_NODES)} --slots {saved('pool.ads', slots(3))}"
    hasty = saved("hasty.conf", "NEGOTIATOR_ADMISSION_TIMEOUT = 0")

    answer = cli(f"admit {files} --policy {hasty} --json").json

    assert answer["verdict"] == "warn" and "time limit of 0 s" in answer["reasons"][-1]


def test_a_job_that_can_never_run_is_refused_at_submit_with_the_largest_size_that_fits(
    cli, start_daemon, tmp_path
):
    daemon = cli.use(start_daemon(DEFAULT, "--slots", tmp_path / saved("pool.ads", slots(3))))

    refused = cli(f"submit {saved('gang.ad', FOUR_NODES)}")

    assert refused.status == 1 and "at most 3 replicas" in refused.err and "--admission warn" in refused.err
    assert daemon.client.jobs() == []


@pytest.mark.parametrize(
    ("policy", "variable", "option", "status", "words"),
    [
        ("", "", "--admission warn", 0, "warning: fix: Ask for at most 4096 MB"),
        ("", "off", "", 0, ""),
        ("NEGOTIATOR_ADMISSION = off", "warn", "--admission strict", 1, "never run"),
        ("NEGOTIATOR_ADMISSION_ENFORCED = true", "", "--admission off", 1, "never run"),
        ("NEGOTIATOR_ADMISSION_TIMEOUT = 0", "", "", 0, "time limit"),
    ],
)
def test_who_chooses_the_admission(cli, start_daemon, monkeypatch, policy, variable, option, status, words):
    cli.use(start_daemon(DEFAULT + policy))
    monkeypatch.setenv("NEGOTIATOR_ADMISSION", variable)

    result = cli(f"submit {saved('job.sub', HUGE)} {option}")

    assert result.status == status
    assert words in result.err if words else not result.err


def test_why_follows_a_guest_from_its_slot_to_its_eviction(cli, start_daemon):
    daemon = cli.use(start_daemon('NUM_CPUS = 1\nRANK = TARGET.VO =?= "cms"\nMachineMaxVacateTime = 1'))
    (guest,) = daemon.submit(shell_job("sleep 600"))
    daemon.wait_for(guest, "JobStatus == 2")
    assert f"Job {guest} runs on slot1" in cli(f"why {guest}").out

    (sponsor,) = daemon.submit(shell_job("sleep 600", 'VO = "cms"'))
    daemon.wait_for(sponsor, "JobStatus == 2")

    story = cli(f"why {guest}").out
    assert "(busy)" in story and f"for job {sponsor}" in story and "RANK" in story and "CPU-seconds" in story
    assert "preempted by rank" in cli(f"why {sponsor}").out
    assert "The Requirements expression for job" in cli(f"q -better-analyze {guest}").out
    assert [row["state"] for row in cli("q -analyze -json").json] == ["idle", "running"]
    assert "busy" in cli("why slot1").out
    daemon.client.hold(guest)
    assert f"Job {guest} is held" in cli(f"why {guest}").out
    daemon.client.remove(guest)
    assert "was removed" in cli(f"why {guest}").out


def test_an_autoscaler_reads_how_many_more_are_needed(cli, start_daemon):
    daemon = cli.use(start_daemon(DEFAULT))
    daemon.client.advertise([template("gpu", 100_000, 8, gpus=2)])

    daemon.submit(*[shell_job("true", "RequestGpus = 1")] * 5)

    until(lambda: 'negotiator_template_demand{template="gpu"} 3.0' in daemon.client.metrics())
    assert cli("status -totals").rows[-1][:2] == ["Total", "1"]


def test_a_slot_that_a_reconfig_has_yet_to_make_counts(cli, start_daemon):
    daemon = cli.use(start_daemon(DEFAULT + "NUM_CPUS = 2\nSLOT_TYPE_0_PARTITIONABLE = false"))
    for job in daemon.submit(*[shell_job("sleep 600")] * 2):
        daemon.wait_for(job, "JobStatus == 2")
    daemon.write_policy(DEFAULT + "NUM_CPUS = 2")
    daemon.client.reconfig()

    verdicts = [daemon.client.admit([shell_job("true", f"RequestCpus = {n}")])["verdict"] for n in (2, 3)]

    assert verdicts == ["warn", "reject"]


def test_sites_are_ranked_for_a_job(cli, start_daemon):
    daemon = start_daemon("NUM_CPUS = 4\nMAXJOBRETIREMENTTIME = 3600")
    harsh, small = saved("harsh.ads", [slot("slot1@a", 8, Rank=SPONSORED)]), saved("small.ads", slots(1))
    Path("gone").mkdir()
    sites = " ".join(f"--site {site}" for site in (small, "gone", harsh, daemon.state))

    result = cli(f"admit {saved('job.ad', jobs('ann', cpus=2))} {sites} --json")

    ranked = [(row["site"], row["verdict"]) for row in result.json["sites"]]
    assert ranked == [(str(daemon.state), "allow"), (harsh, "allow"), (small, "reject")]
    assert "gone is left out" in result.err


def test_a_site_that_never_evicts_has_no_run_time_and_ranks_first(cli):
    generous = saved("generous.ads", [slot("slot1@a", 8, Rank=SPONSORED, MaxJobRetirementTime=86400)])
    safe = saved("safe.ads", [slot("slot1@a", Rank="(0)", PREEMPT=parse("False && KeyboardIdle < 60"))])

    site = cli(f"site --slots {safe} --json").json
    ranked = cli(f"admit {saved('job.ad', jobs('ann'))} --site {generous} --site {safe} --json").json["sites"]

    assert (site["GuestRunTime"], site["GuestsCanBeEvicted"]) == (None, False)
    assert [(row["site"], row["can_be_evicted"]) for row in ranked] == [(safe, False), (generous, True)]


def test_why_answers_from_the_events_once_the_history_is_gone(cli, start_daemon):
    daemon = cli.use(start_daemon("HISTORY_LIFETIME = 0"))
    (job,) = daemon.submit(shell_job("true"))
    daemon.wait_for(job, "JobStatus == 4")
    until(lambda: daemon.client.reconfig() or not daemon.client.history())

    about = cli(f"why {job} --json").json

    assert about["state"] == "left" and about["notes"][0].startswith(f"Job {job} was matched to slot1")
    assert cli("why 1.1").status == 2


def test_the_retirement_column_is_what_was_left_when_the_eviction_was_decided():
    row = dict.fromkeys(("job", "submitter", "slot", "by", "by_submitter", "reason", "rule", "outcome"), "x")
    times = {"time": 1000, "retires_at": 1060, "retirement": 3600, "lost_cpu_seconds": 0}

    assert " 0+00:01:00 " in evictions_table([row | times])[1]
