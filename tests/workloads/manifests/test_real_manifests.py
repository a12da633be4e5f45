"""Other projects' own manifests."""

import re
from collections import Counter

import pytest

from negotiator.model.gang.ad import read_gang
from tests.cycle.gangs.world import World
from tests.cycle.scenario import reasons
from tests.shared import SHARED, needs_shared
from tests.workloads.manifests.scenario import by_role, machines, node

pytestmark = needs_shared

REAL = SHARED / "real" / "manifests"
LEVELS = "MANIFEST_TOPOLOGY_LEVELS = block=example.com/hall, rack=example.com/aisle\n"
AGENT = "node_role.e2e.grove.nvidia.com"
INVALID = "volcano-minavailable-webhook-deny.yaml"
WITHOUT_PODS = ("volcano-podgroup.yaml", "volcano-queues.yaml")


def agents(memory, **blocks):
    """`a=(2, 1)` is a block with two racks, and the nodes a0-0, a0-1 and a1-0."""
    return [
        node(
            f"{block}{rack}-{number}",
            memory=memory,
            labels={AGENT: "agent", "example.com/hall": block, "example.com/aisle": f"{block}{rack}"},
            taints=[{"key": AGENT, "value": "agent", "effect": "NoSchedule"}],
        )
        for block, racks in blocks.items()
        for rack, size in enumerate(racks)
        for number in range(size)
    ]


def complete_manifests(document):
    """The blocks of YAML that describe a whole object, rather than a schema or a part."""
    blocks = re.findall(r"```yaml\n(.*?)```", (SHARED / "background" / document).read_text(), re.DOTALL)
    whole = (block for block in blocks if re.search(r"^kind: .*\nmetadata:\n  name:", block, re.MULTILINE))
    return [block for block in whole if ": string" not in block]


@pytest.mark.parametrize("name", sorted(path.name for path in REAL.glob("*") if path.name != INVALID))
def test_every_manifest_converts(cli, name):
    assert bool(cli(f"convert {REAL / name} --json").json) == (name not in WITHOUT_PODS)


def test_the_invalid_one_is_refused(cli):
    result = cli(f"convert {REAL / INVALID}")
    assert (result.status, result.out) == (2, "")
    assert f"{INVALID}:7: Job.spec.minAvailable is 5" in result.err


@pytest.mark.parametrize(
    ("document", "shapes"),
    [
        ("podgang.txt", [(7, 5)]),
        ("podclique.txt", [(11, 11), (8, 6)]),
        ("kubenexus.txt", [(9, 9), (9, 9), (11, 11)]),
    ],
)
def test_the_manifests_in_their_documents_convert(cluster, document, shapes):
    gangs = [read_gang(ad) for block in complete_manifests(document) for ad in cluster.read(block).ads]
    assert [(gang.size, gang.minimum) for gang in gangs] == shapes


def test_a_lone_clique_warns_of_the_roles_that_it_cannot_wait_for(cluster):
    warnings = cluster.warnings(complete_manifests("podclique.txt")[-1])
    assert re.search("startsAfter.*parameter-server.*\n.*startsAfter.*coordinator", warnings)


def test_three_levels_of_hierarchy(cluster):
    nodes = agents("100Mi", a=(2, 1, 1), b=(1, 2, 2))
    placed = by_role(cluster.place(nodes, REAL / "grove-tas-hierarchy.yaml", LEVELS))
    groups = [placed["prefill"][at : at + 2] + placed["decode"][at : at + 2] for at in (0, 2)]
    assert sorted(sorted(set(group)) for group in groups) == [["b1-0", "b1-1"], ["b2-0", "b2-1"]]
    assert all(group[0] == group[1] and group[2] == group[3] for group in groups)


def test_no_rack_is_large_enough(cluster):
    plan = cluster.place(agents("2Gi", a=(2, 2), b=(2, 2)), REAL / "grove-tas-insuffic.yaml", LEVELS)
    assert (plan.matches, set(reasons(plan).values())) == ((), {"topology"})
    plan = cluster.place(agents("2Gi", a=(2, 2), b=(2, 3)), REAL / "grove-tas-insuffic.yaml", LEVELS)
    assert (len(plan.matches), {name[:2] for name in machines(plan)}) == (10, {"b1"})


@pytest.mark.parametrize(
    ("blocks", "racks"), [({"a": (1, 2), "b": (1, 3)}, {"b1"}), ({"a": (2,), "b": (1, 2)}, {"b0", "b1"})]
)
def test_a_preferred_rack_within_a_required_block(cluster, blocks, racks):
    plan = cluster.place(agents("10Mi", **blocks), REAL / "grove-tas-preferred-pack.yaml", LEVELS)
    assert (len(plan.matches), {name[:2] for name in machines(plan)}) == (3, racks)


def test_the_parts_of_a_gang_pick_one_block(cluster):
    plan = cluster.place(agents("100Mi", a=(18,), b=(10,)), REAL / "grove-tas-large-scale.yaml", LEVELS)
    workers = by_role(plan)["worker"]
    assert (len(workers), len({name[0] for name in workers})) == (20, 1)
    assert workers[::2] == workers[1::2]


def test_later_parts_join_the_block_of_the_first_or_wait(cluster):
    everything = cluster.slots(agents("100Mi", a=(18,), b=(10,)), LEVELS)
    other, own = everything[:18], everything[18:]
    world = World(own[:4])
    world.submit(cluster.read(REAL / "grove-tas-large-scale.yaml").ads)
    assert Counter(name[0] for name in by_role(world.cycle())["worker"]) == {"b": 8}
    world.configure(other + own[:4])
    plan = world.cycle()
    assert (plan.matches, len(reasons(plan))) == ((), 12)
    world.configure(everything)
    assert Counter(name[0] for name in by_role(world.cycle())["worker"]) == {"b": 12}


def test_gpu_pods_on_simulated_gpu_nodes(cluster):
    plan = cluster.place(REAL / "kubenexus-kwok-gpu-nodes.yaml", complete_manifests("kubenexus.txt")[-2])
    assert len(plan.matches) == 9
