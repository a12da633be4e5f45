from collections import Counter

from negotiator.cycle.gang_search.placement import place
from negotiator.cycle.gang_search.problem import GangNode, MemberCost, Problem, RoleDemand


def test_two_sizes_of_member_fill_two_dozen_machines_almost_exactly():
    machines = dict(enumerate([(64,)] * 11 + [(40,)] * 9 + [(16,)] * 4))
    sizes, demands = (12, 7), (RoleDemand(0, 54, 54), RoleDemand(1, 63, 63))
    offers = [dict.fromkeys(machines, MemberCost(((size,),))) for size in sizes]

    members = place(Problem(GangNode(demands), ("cpus",), machines, offers), steps=4000).members

    assert Counter(member.demand for member in members) == {demand: demand.minimum for demand in demands}
    for slot, (cpus,) in machines.items():
        assert sum(sizes[member.demand.role] for member in members if member.slot == slot) <= cpus
