"""Which pods form a gang, and where gangs land."""

import re

import pytest

from negotiator.model.gang.ad import read_gang
from tests.cycle.scenario import decide, reasons
from tests.workloads.manifests.scenario import by_role, machines, node, pod, pod_spec, template, thing

NEXUS, SIG = "pod-group.scheduling.kubenexus.io", "pod-group.scheduling.sigs.k8s.io"
RACKS = [
    node(name, cpu, labels={"example.com/rack": name[0], "tier": name[0]})
    for name, cpu in (("a1", 2), ("b1", 2), ("b2", 2))
]


def clique(name, replicas=1, **spec):
    return {
        "name": name,
        "spec": {"roleName": f"{name}-role", "replicas": replicas, "podSpec": pod_spec(), **spec},
    }


def clique_set(*cliques, replicas=1, **rest):
    return thing(
        "PodCliqueSet", "serve", {"replicas": replicas, "template": {"cliques": list(cliques), **rest}}
    )


def training(kind="PyTorchJob", field="pytorchReplicaSpecs", labels=None, **spec):
    counts = {"Master": 1, "Worker": 3}
    return thing(
        kind,
        "train",
        {field: {r: {"replicas": n, "template": template(labels)} for r, n in counts.items()}, **spec},
    )


def gang_of(cluster, objects):
    (ad,) = cluster.read(objects).ads
    return read_gang(ad)


def test_the_first_convention_that_is_present_wins(cluster):
    conventions = [
        {f"{NEXUS}/name": "nexus", f"{NEXUS}/min-available": "2"},
        {f"{SIG}/name": "sig", f"{SIG}/min-member": "3"},
        {"volcano.sh/job-name": "volcano"},
    ]
    found = []
    for first in range(3):
        labels = {key: value for each in conventions[first:] for key, value in each.items()}
        gang = gang_of(cluster, [pod(f"w-{number}", labels) for number in range(4)])
        found.append((gang.name, gang.minimum, [role.name for role in gang.roles]))
    assert found == [("nexus", 2, ["w"]), ("sig", 3, ["w"]), ("volcano", 4, ["w"])]


def test_a_pod_group_gives_the_minimum_and_the_timeout(cluster):
    pods = [pod(f"p{number}", {"scheduling.x-k8s.io/pod-group": "g"}) for number in range(4)]
    objects = [*pods, thing("PodGroup", "g", {"minMember": 3, "scheduleTimeoutSeconds": 9})]
    assert [len(cluster.place([node("n", cpu)], objects).matches) for cpu in (2, 3, 9)] == [0, 3, 4]
    assert gang_of(cluster, objects).schedule_timeout == 9


def test_a_gang_may_come_in_several_files(cluster):
    labels, slots = {f"{NEXUS}/name": "g", f"{NEXUS}/min-available": "2"}, cluster.slots([node("n")])
    first, second = (cluster.jobs([pod(f"p{n}", labels)], first_cluster=n) for n in (1, 2))
    assert reasons(decide(slots, first)) == {"1.0": "gang-incomplete"}
    assert len(decide(slots, first + second).matches) == 2


@pytest.mark.parametrize(
    ("job", "policy", "placed"),
    [
        (training(), "", 3),
        (training(), "MANIFEST_OPERATOR_GANGS = true", 0),
        (training("MXJob", "mxReplicaSpecs", runPolicy={"schedulingPolicy": {"queue": "q"}}), "", 0),
        (training("TFJob", "tfReplicaSpecs", runPolicy={"schedulingPolicy": {"minAvailable": 3}}), "", 3),
        (training(labels={f"{NEXUS}/name": "g", f"{NEXUS}/min-available": "4"}), "", 0),
        (training(elasticPolicy={"minReplicas": 2, "maxReplicas": 5}), "MANIFEST_OPERATOR_GANGS = true", 3),
        (thing("SparkApplication", "pi", {"executor": {"instances": 3}}), "", 3),
        (thing("SparkApplication", "pi", {"executor": {"instances": 3}, "batchScheduler": "volcano"}), "", 0),
    ],
)
def test_four_pods_of_an_operator_on_three_cpus(cluster, job, policy, placed):
    assert len(cluster.place([node("n", cpu=3)], [job], policy).matches) == placed


def test_spark_asks_for_its_memory_overhead(cluster):
    spec = {
        "type": "Python",
        "driver": {"memory": "512m"},
        "executor": {"memory": "10g", "coreRequest": "500m"},
    }
    jobs = cluster.jobs([thing("SparkApplication", "pi", spec)])
    assert [(job["RequestCpus"], job["RequestMemory"]) for job in jobs] == [(1, 896), (0.5, 14336)]


def test_volcano_tasks_keep_their_minimums_and_order(cluster):
    tasks = [
        {
            "name": "worker",
            "replicas": 4,
            "minAvailable": 2,
            "template": template(),
            "dependsOn": {"name": ["ps"]},
        },
        {"name": "ps", "replicas": 1, "template": template()},
    ]
    job = [thing("Job", "train", {"tasks": tasks}, api="batch.volcano.sh/v1alpha1")]
    assert by_role(cluster.place([node("n", cpu=3)], job)) == {"worker": ["n", "n"], "ps": ["n"]}
    assert not cluster.place([node("n", cpu=2)], job).matches
    assert gang_of(cluster, job).roles[0].starts_after == (("ps",),)


@pytest.mark.parametrize(
    ("strength", "count", "racks"), [("required", 3, "b"), ("required", 5, ""), ("preferred", 5, "ab")]
)
def test_kueue_topology(cluster, strength, count, racks):
    pods = template(annotations={f"kueue.x-k8s.io/podset-{strength}-topology": "example.com/rack"})
    plan = cluster.place(RACKS, [thing("Job", "j", {"parallelism": count, "template": pods})])
    assert {name[0] for name in machines(plan)} == set(racks)


def test_each_replica_of_a_clique_set_is_a_gang(cluster):
    plan = cluster.place([node("n", cpu=5)], [clique_set(clique("a", 2), replicas=3)])
    assert [match.gang for match in plan.matches] == ["serve-0"] * 2 + ["serve-1"] * 2


def test_start_order_bounds_and_delay(cluster):
    scaled = clique("b", 2, startsAfter=["a-role"], autoScalingConfig={"maxReplicas": 5})
    unordered = [clique_set(clique("a"), scaled)]
    assert gang_of(cluster, unordered).roles[1].starts_after == ()
    assert "startsAfter is ignored, as by Grove" in cluster.warnings(unordered)
    stated = {"terminationDelay": "1m30s", "cliqueStartupType": "CliqueStartupTypeExplicit"}
    gang = gang_of(cluster, [clique_set(clique("a"), scaled, **stated)])
    role = gang.roles[1]
    assert (role.starts_after, role.min_replicas, role.max_replicas, gang.termination_delay) == (
        (("a",),),
        2,
        5,
        90,
    )
    gang = gang_of(cluster, [clique_set(*map(clique, "abc"), cliqueStartupType="CliqueStartupTypeInOrder")])
    assert [role.starts_after for role in gang.roles] == [(), (("a",),), (("b",),)]


@pytest.mark.parametrize(("selector", "placed"), [({}, {"b1", "b2"}), ({"tier": "a"}, set())])
def test_network_pack_groups(cluster, selector, placed):
    group = {"cliqueNames": ["a", "b"], "networkTopology": {"nodeLabelSelector": {"matchLabels": selector}}}
    objects = [clique_set(clique("a"), clique("b", 2), schedulingPolicyConfig={"networkPackGroups": [group]})]
    assert set(machines(cluster.place(RACKS, objects))) == placed


def test_cliques_that_start_after_each_other_are_one_gang(cluster):
    lone = [
        thing("PodClique", each["name"], each["spec"])
        for each in (clique("a"), clique("b", startsAfter=["a-role", "x"]), clique("c"))
    ]
    workload = cluster.read(lone)
    assert [[role.name for role in read_gang(ad).roles] for ad in workload.ads] == [
        ["a-role", "b-role"],
        ["c-role"],
    ]
    assert re.search(r"startsAfter.* names .x., which is not in this file", workload.warnings[0])


def test_min_member_of_a_pod_gang_counts_groups(cluster):
    counts = {"worker": 2, "server": 1, "monitor": 1}
    groups = [
        {"name": name, "podReferences": [{"name": f"{name}{i}"} for i in range(n)]}
        for name, n in counts.items()
    ]
    pods = [pod(reference["name"]) for group in groups for reference in group["podReferences"]]
    objects = [thing("PodGang", "g", {"minMember": 2, "podgroups": groups}), *pods]
    placed = [sorted(by_role(cluster.place([node("n", cpu)], objects))) for cpu in (2, 3, 4)]
    assert placed == [[], ["server", "worker"], ["monitor", "server", "worker"]]


@pytest.mark.parametrize(
    ("constraint", "racks"),
    [
        ({"spreadConstraints": [{"maxSkew": 1, "topologyKey": "tier"}]}, "ab"),
        ({"networkPackGroupConfigs": [{"podGroupNames": ["w"]}]}, "b"),
        ({"topologyConstraint": {"packConstraint": {"required": "tier"}}}, "b"),
    ],
)
def test_pod_gang_topology(cluster, constraint, racks):
    gang = thing("PodGang", "g", {"podgroups": [{"name": "w"}], **constraint})
    plan = cluster.place(RACKS, [gang, thing("PodClique", "w", clique("w", 3)["spec"])])
    assert (len(plan.matches), {name[0] for name in machines(plan)}) == (3, set(racks))
