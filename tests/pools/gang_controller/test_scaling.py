import pytest

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.jobs import JobStatus
from tests.pools.gang_controller.scenario import Gang

GROUPS = 'Roles = { [ Name = "pair"; Replicas = 2; Roles = { [ Name = "head" ], [ Name = "tail" ] } ] }'


def indices(gang):
    return {proc: job["GangIndex"] for proc, job in gang.jobs.items()}


def test_scaling_renumbers_nobody_reuses_no_id_and_does_not_break_the_gang():
    gang = Gang("Replicas = 3; TerminationDelay = 0").place().scale(None, 1)
    assert (gang.running, gang.outcomes) == ([0], {1: "retired", 2: "retired"})
    assert indices(gang.scale(None, 4)) == {0: 0, 3: 1, 4: 2, 5: 3}
    assert Gang("Replicas = 2; TerminationDelay = 0").place().scale(None, 4).wait(9).running == [0, 1]


def test_a_gang_that_shrank_below_its_first_size_can_grow_again_unharmed():
    gang = Gang("Replicas = 3; TerminationDelay = 0").place().scale(None, 1).scale(None, 4)
    assert gang.wait(9).running == [0]


def test_a_group_scales_by_whole_inner_gangs():
    gang = Gang(GROUPS).place().scale("pair", 3)
    assert [(gang.jobs[proc]["GangRole"], gang.jobs[proc]["GangIndex"]) for proc in (4, 5)] == [
        ("head", 2),
        ("tail", 2),
    ]
    assert list(gang.scale("pair", 1).jobs) == [0, 1]


@pytest.mark.parametrize(
    ("ad", "role", "replicas", "cause"),
    [
        ("Replicas = 3; MinAvailable = 2", None, 1, "MinAvailable = 2"),
        ("Replicas = 3; MinReplicas = 2", None, 1, "MinReplicas = 2"),
        ("MaxReplicas = 2", None, 3, "MaxReplicas = 2"),
        ("", None, 0, "no members"),
        ("", None, 10**9, "more than the limit"),
        (GROUPS, "nose", 1, "no role named nose"),
        (GROUPS, "tail", 2, "renumber"),
        (ClassAd("[ GangSize = 1 ]"), None, 2, "plain jobs"),
    ],
)
def test_what_cannot_be_scaled(ad, role, replicas, cause):
    with pytest.raises(InputError, match=cause):
        Gang(ad).scale(role, replicas)


def test_a_role_grows_at_once_and_shrinks_only_to_the_most_desired_in_a_window():
    gang = Gang("MinReplicas = 1; MaxReplicas = 6; DesiredReplicas = Backlog / 10; ScaleWindow = 60").place()
    assert len(gang.jobs) == 1
    assert len(gang.report(0, Backlog=999).place().jobs) == 6
    for _ in range(5):
        assert len(gang.report(0, Backlog=0).wait(50).report(0, Backlog=60).jobs) == 6
    assert (
        len(gang.report(0, Backlog=0).wait(30).report(0, Backlog=31).report(0, Backlog=0).wait(30).jobs) == 4
    )
    assert len(gang.wait(59).jobs) == 4
    assert len(gang.wait(1).jobs) == 1


def test_no_desire_takes_a_role_below_its_minimum():
    assert len(Gang("Replicas = 4; MinAvailable = 3; DesiredReplicas = 0").place().wait(300).jobs) == 3


@pytest.mark.parametrize(("minimum", "slots"), [(3, 4), (2, 3), (1, 3), (1, 9)])
def test_a_rollout_goes_member_by_member_and_keeps_the_minimum(minimum, slots):
    shape = f"Replicas = 3; MinAvailable = {minimum}; Ready = Up; TerminationDelay = 0"
    gang = Gang(shape).place()
    for proc in range(3):
        gang.report(proc, Up=True)
    gang.update(shape + "; Version = 2")
    for updated in (1, 2, 3):
        assert (gang.life.counts.updated_replicas, gang.life.conditions[0].status) == (updated, True)
        assert gang.life.counts.ready_replicas >= max(minimum, 2)
        (successor,) = gang.having(JobStatus.IDLE)
        assert len(gang.place().running) <= slots
        gang.report(successor, Up=True)
    assert gang.life.phase == "Ready"
    assert sorted((job["GangIndex"], job["Version"]) for job in gang.jobs.values()) == [
        (0, 2),
        (1, 2),
        (2, 2),
    ]


def test_a_bad_update_stalls_and_the_next_one_mends_it():
    gang = Gang("Replicas = 2").place().update("Replicas = 2; Ready = false").place().wait(10**6)
    assert (gang.life.phase, gang.running) == ("Updating", [0, 1, 2])
    gang.update("Replicas = 2; Version = 3").place().place()
    assert (gang.life.phase, [job["Version"] for job in gang.jobs.values()]) == ("Ready", [3, 3])


def test_an_update_leaves_unchanged_roles_alone_and_cannot_change_the_owner_or_the_roles():
    roles = 'Roles = {{ [ Name = "a" ], [ Name = "b"; {} ] }}'
    gang = Gang(roles.format("")).place().update(roles.format('Owner = "root"; OwnerUid = 0')).place()
    assert list(gang.jobs) == [0, 2]
    assert (gang.jobs[2]["Owner"], gang.jobs[2]["OwnerUid"]) == ("ann", 1)
    with pytest.raises(InputError, match="must keep them"):
        gang.update("Replicas = 2")
