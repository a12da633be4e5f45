from collections import Counter

from negotiator.cycle.gang_search.placement import place
from negotiator.cycle.gang_search.problem import GangNode, MemberCost, Problem, RoleDemand


def test_two_sizes_of_member_fill_two_dozen_machines_almost_exactly():
    machines = dict(enumerate([(64,)] * 11 + [(40,)] * 9 + [(16,)] * 4))
    sizes, cells = (12, 7), (RoleDemand(0, 54, 54), RoleDemand(1, 63, 63))
    offers = [dict.fromkeys(machines, MemberCost(((size,),))) for size in sizes]

    seats = place(Problem(GangNode(cells), ("cpus",), machines, offers), steps=4000).seats

    assert Counter(seat.cell for seat in seats) == {cell: cell.minimum for cell in cells}
    for slot, (cpus,) in machines.items():
        assert sum(sizes[seat.cell.role] for seat in seats if seat.slot == slot) <= cpus
