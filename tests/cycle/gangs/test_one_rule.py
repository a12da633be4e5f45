"""The cycle, the startd and the search agree on when a gang is whole, and on what falls with a member."""

from random import Random

import pytest

from classads.parser import parse
from negotiator.cycle.gang_search.member_choices import headcount, is_whole
from negotiator.cycle.gangs.tree import GangTree
from negotiator.cycle.state.gangs import CycleGang, CycleMember, MemberState
from negotiator.model.gang.ad import read_gang
from negotiator.model.gang.census import Census, units_around, units_of
from negotiator.model.gang.members import numbered, positions
from tests.cycle.gangs.world import SPONSORED, World, gang
from tests.cycle.scenario import NOW, jobs, slots


def random_roles(rng, depth):
    def role(name):
        replicas = rng.randint(1, 3)
        inner = f"Roles = {random_roles(rng, depth - 1)}" if depth and rng.random() < 0.5 else ""
        return (
            f'[ Name = "{name}"; Replicas = {replicas}; MinAvailable = {rng.randint(0, replicas)}; {inner} ]'
        )

    return "{" + ", ".join(map(role, "ab"[: rng.randint(1, 2)])) + "}"


def random_gang(rng):
    """A gang, and the positions of most of its members."""
    ad = gang(f"Roles = {random_roles(rng, 2)}")
    if rng.random() < 0.5:
        ad = ad.updated({"MinAvailable": rng.randint(0, read_gang(ad).size)})
    description = read_gang(ad)
    return description, [position for position in positions(description) if rng.random() < 0.85]


def test_the_search_and_the_census_agree_on_whether_a_gang_is_whole():
    answers = []
    for seed in range(400):
        description, present = random_gang(Random(seed))
        members = [CycleMember("", position, MemberState.RUNNING) for position in present]
        root = GangTree(CycleGang(description, None, members, None)).root

        answers.append(Census(description, present).is_whole)
        assert answers[-1] == (is_whole(root) and headcount(root) >= description.min_available), seed
    assert 50 < sum(answers) < 350


def test_what_falls_is_what_a_new_count_finds_broken():
    for seed in range(400):
        rng = Random(seed)
        description, present = random_gang(rng)
        evicted = rng.sample(present, min(len(present), rng.randint(1, 3)))
        after = Census(description, [position for position in present if position not in evicted])
        touched = {unit for position in evicted for unit in units_around(position)}

        broken = {unit.key for unit in units_of(description) if not after.fills(unit)}
        assert Census(description, present).falling(evicted) == broken & touched, seed


@pytest.mark.parametrize("cause", ["rank", "policy"])
def test_an_inner_gang_falls_whole_whatever_evicted_its_member(cause):
    preempt = parse(f"TARGET.GangIndex =?= 0 && time() > {NOW} && {cause == 'policy'}")
    world = World(slots(4, Rank=SPONSORED, PREEMPT=preempt))
    pair = '[ Name = "w"; Replicas = 2 ]'
    world.submit([gang(f'Roles = [ Name = "pair"; Replicas = 2; MinAvailable = 1; Roles = {pair} ]')])
    world.cycle()
    if cause == "rank":
        world.submit(jobs("sponsor", Requirements=f'TARGET.Name == "{world.running["7.0"]}"'))

    world.cycle(after=60)

    assert world.evicted[:2] == ["7.0", "7.1"]
    assert {"7.2", "7.3"}.isdisjoint(world.evicted)


def test_members_keep_their_indices_and_the_others_take_the_lowest_free_ones():
    description = read_gang(gang("Replicas = 5"))

    found = numbered(description, description.roles[0], [-1, 2, -1, -1], taken=[0])

    assert [position.index for position in found] == [1, 2, 3, 4]
