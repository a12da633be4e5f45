import pytest

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.pools.gang_controller.failures import replaced_if_lost
from negotiator.pools.gang_controller.reports import with_report, without_reports
from tests.pools.gang_controller.scenario import Gang

CHAIN = """Roles = { [ Name = "ps"; Replicas = 3; MinAvailable = 2; Ready = Up ],
                     [ Name = "worker"; StartsAfter = { "ps" } ] }"""
PAIRS = """TerminationDelay = 10; Roles = { [ Name = "pair"; Replicas = 2; MinAvailable = 1;
    Roles = { [ Name = "head"; Ready = Up ], [ Name = "tail"; StartsAfter = { "head" } ] } ] }"""


def conditions(gang):
    return {each.type: each.status for each in gang.life.conditions}


def test_a_role_starts_once_the_minimum_of_the_one_before_is_ready():
    gang = Gang(CHAIN)
    assert (gang.life.phase, gang.life.counts.schedule_gated_replicas) == ("Scheduling", 4)
    assert gang.place().report(0, Up=True).running == [0, 1, 2]
    assert (gang.life.phase, gang.life.counts.initializing_replicas) == ("Starting", 1)
    assert gang.wait(5).report(2, Up=True).running == [0, 1, 2, 3]
    assert (gang.life.phase, gang.life.counts.ready_replicas) == ("Ready", 3)
    assert gang.wait(5).life.conditions[0].since == 1005
    assert gang.told[3]["GANG_HOSTS_PS"] == "n0,n1,n2"
    assert [gang.told[3][f"GANG_{name}"] for name in ("ROLE", "INDEX", "RANK", "SIZE")] == [
        "worker",
        "0",
        "3",
        "4",
    ]


def test_an_optional_role_is_awaited_until_it_has_one_member_ready():
    gang = Gang(CHAIN.replace("MinAvailable = 2", "MinAvailable = 0")).place()
    assert 3 not in gang.running
    assert 3 in gang.report(1, Up=True).running


def test_an_inner_gang_starts_in_its_own_order_and_is_requeued_alone():
    gang = Gang(PAIRS).place().report(2, Up=True)
    assert gang.running == [0, 2, 3]
    assert gang.report(0, Up=True).lose(1).wait(11).running == [2, 3]
    assert (gang.life.phase, gang.life.requeues) == ("Ready", 0)


def test_plain_jobs_are_numbered_and_may_state_the_timeout_themselves():
    job = ClassAd('[ GangName = "p"; GangSize = 2; ScheduleTimeout = 5 ]')
    assert Gang(job).life.phase == "Creating"
    assert [told["GANG_INDEX"] for told in Gang(job, job).place().told.values()] == ["0", "1"]
    assert Gang(job, job).wait(6).outcomes == {0: "unavailable", 1: "unavailable"}


def test_the_delay_runs_in_full_and_starts_over_after_a_repair():
    gang = Gang("Replicas = 3; TerminationDelay = 60").place().lose(2)
    assert gang.life.phase == "Failed"
    assert conditions(gang) == {"Available": False, "Progressing": False, "ReplicaFailure": True}
    assert gang.wait(59).place().wait(100).lose(2).wait(60).running == [0, 1]
    assert gang.wait(1).running == []
    assert (gang.wait(1000).life.phase, gang.life.requeues) == ("Scheduling", 1)


def test_slow_to_be_ready_is_not_broken_but_no_longer_ready_is():
    gang = Gang("Replicas = 2; Ready = Up; TerminationDelay = 5").place().wait(1000)
    assert gang.report(0, Up=True).report(1, Up=True).running == [0, 1]
    assert gang.report(1, Up=False).wait(6).running == []


def test_members_that_succeeded_or_are_spare_are_not_missed():
    gang = Gang("Replicas = 4; MinAvailable = 3; TerminationDelay = 0").place().end(0).end(1).end(2, code=1)
    assert gang.wait(1000).running == [3]
    assert conditions(gang) == {"Available": True, "Progressing": True, "ReplicaFailure": True}


def test_a_gang_that_has_failed_for_good_is_removed_without_waiting_for_its_delay():
    gang = Gang("Replicas = 2; TerminationDelay = 500").place().end(0, code=1)
    assert gang.running == [1]
    assert gang.wait(3).outcomes == {0: "failed", 1: "failed"}


def test_the_timeout_spares_a_held_gang_and_ends_a_second_wait_as_evicted():
    assert not Gang("Replicas = 2; ScheduleTimeout = 5").hold(0).wait(100).gone
    gang = Gang("Replicas = 2; MinAvailable = 1; ScheduleTimeout = 5").place(0).wait(100).lose(0).wait(5)
    assert not gang.gone
    assert gang.wait(1).outcomes == {0: "evicted", 1: "unavailable"}


@pytest.mark.parametrize(
    ("gang", "ending", "runs_again"),
    [
        ("", "ExitBySignal = true; NumJobCompletions = 3", True),
        ("", "ExitBySignal = true; NumJobCompletions = 4", False),
        ("", "ExitCode = 1", False),
        ("TerminationDelay = 9", "ExitCode = 1", True),
        ("TerminationDelay = 9", "ExitCode = 0", False),
        ("MaxRestarts = 1", "ExitCode = 1", True),
        ("MaxRestarts = 0", "ExitBySignal = true", False),
        ("OnExitRemove = ExitBySignal", "ExitBySignal = true", False),
    ],
)
def test_which_deaths_are_losses(gang, ending, runs_again):
    ended = Gang(gang).place().jobs[0].updated(ClassAd(f"[ NumJobCompletions = 1; {ending} ]"))
    assert (replaced_if_lost(ended, 0) is not None) == runs_again


def test_a_report_lasts_for_one_run():
    job = ClassAd("[ Ready = false; Backlog = 1 + 1 ]")
    reported = with_report(with_report(job, ClassAd({"ready": True, "Loss": 0.5})), ClassAd({"Loss": 0.25}))
    assert (reported["Ready"], reported["Loss"]) == (True, 0.25)
    assert without_reports(with_report(reported, ClassAd({"Backlog": 9}))) == job


@pytest.mark.parametrize(
    "report",
    [
        *(
            "JobStatus = 4",
            "OwnerUid = 0",
            "requestgpus = 0",
            "GangIndex = 1",
            "NumJobStarts = 0",
            "Rank = 1",
        ),
        *("PriorityClassValue = 9", "BeforeReports = 1", "Outcome = 1", "Project = 1", "'a b' = 1"),
        *('Loss = "low"', 'Loss = real("NaN")', "Loss = { 1 }", "; ".join(f"a{n} = 1" for n in range(65))),
    ],
    ids=lambda report: report[:20],
)
def test_what_a_job_may_not_report(report):
    with pytest.raises(InputError):
        with_report(ClassAd({"Project": "x"}), ClassAd(f"[ {report} ]"))
