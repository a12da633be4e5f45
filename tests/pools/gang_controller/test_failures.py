import pytest

from classads.ad import ClassAd
from classads.errors import InputError
from tests.pools.gang_controller.scenario import Gang

RESTART = 'Replicas = 3; OnMemberFailure = "restart"'
PAIRS = """OnMemberFailure = "restart"; Roles = { [ Name = "pair"; Replicas = 2; MinAvailable = %d;
    Roles = { [ Name = "head" ], [ Name = "tail" ] } ] }"""


def starts(gang):
    return [job["NumJobStarts"] for job in gang.jobs.values()]


def parallel(nodes, more=""):
    job = ClassAd(f'[ JobUniverse = 11; GangName = "p"; GangSize = {nodes}; {more} ]')
    return Gang(*(job.updated({"Node": node}) for node in range(nodes))).place()


def test_by_default_a_killed_member_alone_runs_again():
    assert starts(Gang("Replicas = 3").place().die(1, signal=9)) == [1, 2, 1]


def test_a_member_that_keeps_dying_waits_longer_each_time():
    gang = Gang("Replicas = 2; MaxRestarts = 20").place()
    for pause in (0, 1, 2, 4, 8):
        gang.die(1)
        assert pause == 0 or gang.wait(pause - 1).running == [0]
        assert gang.wait(1).running == [0, 1]


def test_a_restart_starts_nobody_until_all_have_stopped():
    gang = Gang(RESTART).place().die(1)
    assert (gang.stopping, gang.running) == ({0: "terminate", 2: "terminate"}, [0, 2])
    assert gang.stop(0).wait(10).stopping == {2: "kill"}
    assert gang.running == [2]
    assert starts(gang.stop(2)) == [2, 2, 2]
    assert (gang.life.phase, gang.life.restarts) == ("Ready", 1)


def test_restarts_are_counted_for_the_gang_and_end_it_when_used_up():
    gang = Gang(f"{RESTART}; MaxRestarts = 2").place()
    for proc in range(2):
        gang.die(proc).stop(*gang.stopping)
    assert starts(gang) == [3, 3, 3]
    assert gang.die(2).wait(3).outcomes == dict.fromkeys(range(3), "failed")


@pytest.mark.parametrize("rule", ["restart", "fail", "ignore"])
def test_a_lost_slot_restarts_the_others_and_is_no_failure(rule):
    gang = Gang(f'Replicas = 2; OnMemberFailure = "{rule}"; MaxRestarts = 0').place().lose(1).stop(0)
    assert (gang.running, gang.life.counts.scheduled_replicas) == ([], 0)
    assert starts(gang.place()) == [2, 2]


def test_a_gang_cannot_restart_without_a_peer_that_has_finished():
    assert Gang(RESTART).place().end(0).die(1).wait(3).outcomes == {0: "completed", 1: "failed", 2: "failed"}
    roles = '{ [ Name = "init"; Ready = false ], [ Name = "rank"; Replicas = 2; StartsAfter = { "init" } ] }'
    gang = Gang(f'OnMemberFailure = "restart"; Roles = {roles}').place().end(0).die(1).stop(2)
    assert starts(gang) == [2, 2]


@pytest.mark.parametrize(("needed", "stopping"), [(1, [0]), (2, [0, 2, 3])])
def test_an_inner_gang_restarts_alone_if_the_gang_can_do_without_it(needed, stopping):
    assert list(Gang(PAIRS % needed).place().die(1).stopping) == stopping


def test_fail_ends_even_a_gang_that_has_members_to_spare():
    gang = Gang('Replicas = 3; MinAvailable = 1; OnMemberFailure = "fail"').place(0, 1).die(1, signal=9)
    assert (gang.life.phase, gang.running) == ("Failed", [0])
    assert gang.wait(3).outcomes == dict.fromkeys(range(3), "failed")


def test_a_role_may_have_its_own_rule_and_may_end_the_gang():
    roles = '{ [ Name = "a"; EndsGang = true ], [ Name = "b"; Replicas = 2; OnMemberFailure = "ignore" ] }'
    gang = Gang(f"Roles = {roles}").place().die(1).wait(100)
    assert (gang.life.phase, gang.running) == ("Ready", [0, 2])
    assert gang.end(0).wait(3).outcomes == {0: "completed", 1: "failed", 2: "retired"}


def test_a_parallel_job_runs_no_node_again_and_ends_with_node_0():
    gang = parallel(3).die(1, signal=9).wait(100)
    assert gang.running == [0, 2]
    assert gang.die(0).wait(3).outcomes == dict.fromkeys(range(3), "failed")
    assert parallel(2, 'ParallelShutdownPolicy = "WAIT_FOR_ALL"').end(0).wait(100).running == [1]


def test_a_gang_that_lacks_a_removed_member_gives_up_its_slots_unless_it_states_a_delay():
    assert Gang("Replicas = 2").place().remove(1).running == []
    assert Gang("Replicas = 2; TerminationDelay = 5").place().remove(1).wait(5).running == [0]


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ('OnMemberFailure = "retry"', "OnMemberFailure cannot be"),
        ('MasterRole = "boss"', "unknown role boss"),
        ("MasterPort = 70000", "from 1 to 65535"),
        ("ReadinessProbe = true", "either a Command or a Port"),
        ("ReadinessProbe = [ Port = 80; Every = 1 ]", "unknown attribute Every"),
        ("ReadinessProbe = [ Port = 80; Period = 0 ]", "1 or more"),
    ],
)
def test_a_malformed_rule_is_refused(attributes, cause):
    with pytest.raises(InputError, match=cause):
        Gang(attributes)
