"""Gangs that are known to fit, with a tenth of the room to spare, are placed."""

import os
from collections import Counter

import pytest

from tests.cycle.gangs.planted import planted
from tests.cycle.gangs.world import gang
from tests.cycle.scenario import decide, pslot


def unplaced(seeds):
    cases = ((seed, *planted(seed)) for seed in seeds)
    return [seed for seed, pool, ad, size in cases if len(decide(pool, [ad]).matches) < size]


def test_the_first_few_are_placed():
    assert unplaced(range(30)) == []


@pytest.mark.skipif(not os.environ.get("NEGOTIATOR_LONG"), reason="takes minutes; set NEGOTIATOR_LONG=1")
def test_at_least_995_of_1000_are_placed():
    assert len(unplaced(range(1000))) <= 5


def test_a_gang_with_a_spread_in_every_role_keeps_them_all():
    sizes = {"a": 9, "b": 8, "c": 7, "d": 6, "e": 5}
    homes = [[name for place, name in enumerate(sizes) if n >> place & 1] for n in range(1, 32)]
    pool = [pslot(f"slot1@n{n}", sum(sizes[name] for name in own) + 1) for n, own in enumerate(homes)]
    spread = "Replicas = 16; Spread = [ By = TARGET.Machine; MaxPerDomain = 1 ]"
    roles = ", ".join(f'[ Name = "{name}"; RequestCpus = {cpus}; {spread} ]' for name, cpus in sizes.items())

    matches = decide(pool, [gang(f"Roles = {{ {roles} }}")]).matches

    assert list(Counter((match.role, match.slot) for match in matches).values()) == [1] * 80
