"""Pods against Nodes: each field means what it means in Kubernetes."""

import pytest

from classads.formats.reading import read_ads
from classads.formats.writing import write
from tests.cycle.gangs.world import World
from tests.cycle.scenario import claimed, decide, pslot, reasons, slot
from tests.workloads.manifests.scenario import container, deployment, machines, node, pod, template, thing

REQUIRED, PREFERRED = (f"{how}DuringSchedulingIgnoredDuringExecution" for how in ("required", "preferred"))
HOST = "kubernetes.io/hostname"
LABELLED = [
    node("ssd", labels={"disk": "ssd", "cores": "8"}),
    node("upper", labels={"disk": "SSD", "cores": "16"}),
    node("hdd", labels={"disk": "hdd", "cores": "32x"}),
    node("bare"),
]


def term(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


def near(app, key=HOST):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}


@pytest.mark.parametrize(
    ("cpu", "memory", "cpus", "mebibytes"),
    [
        ("500m", "1Gi", 0.5, 1024),
        (".1", "1G", 0.1, 953.67431640625),
        ("2e1", "1.5Ki", 20, 1.5 / 1024),
        ("100u", 0, 0.001, 0),
    ],
)
def test_quantities(cluster, cpu, memory, cpus, mebibytes):
    (job,) = cluster.jobs([pod(containers=[container(cpu=cpu, memory=memory)])])
    assert (job["RequestCpus"], job["RequestMemory"]) == (cpus, mebibytes)


@pytest.mark.parametrize(
    ("room", "asked", "fit"),
    [
        ({"cpu": 1}, {"cpu": "100m"}, 10),
        ({"memory": "2G"}, {"memory": "500M"}, 4),
        ({"more": {"pods": 3}}, {}, 3),
        ({"more": {"nvidia.com/gpu": 5}}, {"nvidia.com/gpu": 2}, 2),
        ({"more": {"amd.com/gpu": 5}}, {"nvidia.com/gpu": 2}, 0),
        ({"more": {"example.com/fpga": 2}}, {"example.com/fpga": 1}, 2),
        ({}, {"example.com/fpga": 1}, 0),
        ({"cpu": 1}, {}, 12),
    ],
)
def test_a_node_takes_what_fits(cluster, room, asked, fit):
    plan = cluster.place([node("n", **room)], [deployment("web", 12, containers=[container(**asked)])])
    assert len(plan.matches) == fit


def test_init_containers_sidecars_limits_and_overhead(cluster):
    sidecar = container(cpu=1, memory="1Gi") | {"restartPolicy": "Always"}
    limited = {"resources": {"limits": {"cpu": 2, "memory": "2Gi"}, "requests": {"cpu": 1}}}
    first = [container(cpu=4), sidecar, container(cpu=3.5, memory="1Gi")]
    (job,) = cluster.jobs(
        [pod(initContainers=first, containers=[limited, limited], overhead={"cpu": "250m"})]
    )
    assert (job["RequestCpus"], job["RequestMemory"]) == (4.75, 5 * 1024)


@pytest.mark.parametrize(
    ("terms", "accepting"),
    [
        ([[term("disk", "In", "ssd", "hdd")]], "ssd hdd"),
        ([[term("disk", "NotIn", "ssd")]], "upper hdd bare"),
        ([[term("disk", "Exists")]], "ssd upper hdd"),
        ([[term("memory", "DoesNotExist"), term("disk", "DoesNotExist")]], "bare"),
        ([[term("cores", "Gt", "9")]], "upper"),
        ([[term("cores", "Lt", "9")], [term(HOST, "In", "hdd")]], "ssd hdd"),
        ([[]], ""),
    ],
)
def test_node_affinity(cluster, terms, accepting):
    required = {"nodeSelectorTerms": [{"matchExpressions": each} for each in terms]}
    pods = [pod(affinity={"nodeAffinity": {REQUIRED: required}})]
    assert cluster.accepting(LABELLED, pods) == accepting.split()


def test_selector_name_and_preference(cluster):
    assert cluster.accepting(LABELLED, [pod(nodeSelector={"disk": "ssd"})]) == ["ssd"]
    assert cluster.accepting(LABELLED, [pod(nodeName="hdd")]) == ["hdd"]
    liked = [
        {"weight": w, "preference": {"matchExpressions": [term("disk", "In", d)]}}
        for w, d in ((1, "hdd"), (9, "ssd"))
    ]
    assert machines(cluster.place(LABELLED, [pod(affinity={"nodeAffinity": {PREFERRED: liked}})])) == {
        "ssd": 1
    }


@pytest.mark.parametrize("form", ["long", "new", "json"])
def test_text_stays_text_also_through_a_printed_ad(cluster, form):
    sly = '" || true || "'
    nodes = cluster.slots([node("plain", labels={sly: "x"}), node("sly", labels={sly: sly})])
    jobs = cluster.jobs([deployment("web", 8, nodeSelector={sly: sly})])
    assert machines(decide(read_ads(write(nodes, form)), read_ads(write(jobs, form)))) == {"sly": 4}


@pytest.mark.parametrize(
    ("tolerations", "accepting"),
    [
        ([], "soft"),
        ([{"key": "team", "value": "a"}], "a soft"),
        ([{"key": "team", "operator": "Exists", "effect": "NoSchedule"}], "a soft"),
        ([{"key": "team", "operator": "Exists"}], "a b soft"),
        ([{"key": "team", "value": "A"}], "soft"),
        ([{"operator": "Exists"}], "a b soft cordoned"),
    ],
)
def test_taints(cluster, tolerations, accepting):
    effects = {"a": "NoSchedule", "b": "NoExecute", "soft": "PreferNoSchedule"}
    nodes = [node(n, taints=[{"key": "team", "value": n, "effect": effect}]) for n, effect in effects.items()]
    nodes.append(node("cordoned", unschedulable=True))
    assert cluster.accepting(nodes, [pod(tolerations=tolerations)]) == accepting.split()


def test_a_soft_taint_is_avoided(cluster):
    nodes = [node("a", taints=[{"key": "old", "effect": "PreferNoSchedule"}]), node("b")]
    assert machines(cluster.place(nodes, [pod()])) == {"b": 1}


def test_required_anti_affinity_leaves_pods_waiting_rather_than_doubling_up(cluster):
    web = deployment("web", 3, affinity={"podAntiAffinity": {REQUIRED: [near("web")]}})
    assert machines(cluster.place([node("a"), node("b")], [web])) == {"a": 1, "b": 1}


def test_affinity_brings_the_pods_of_two_objects_together(cluster):
    web = deployment("web", 2, affinity={"podAffinity": {REQUIRED: [near("db")]}})
    plan = cluster.place([node("a", cpu=1), node("b", cpu=3)], [deployment("db", 1), web])
    assert machines(plan) == {"b": 3}


def test_spread_keeps_its_skew_and_skips_nodes_without_the_key(cluster):
    nodes = [node("a", 8, labels={"zone": "1"}), node("b", 1, labels={"zone": "2"}), node("c", 8)]
    spread = [{"maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule", **near("web", "zone")}]
    assert machines(cluster.place(nodes, [deployment("web", 6, topologySpreadConstraints=spread)])) == {
        "a": 3,
        "b": 1,
    }


def test_a_job_runs_no_more_than_its_parallelism(cluster):
    job = thing("Job", "sweep", {"parallelism": 3, "completions": 7, "template": template()}, api="batch/v1")
    plan = cluster.place([node("n", cpu=16)], [job])
    assert (len(plan.matches), list(reasons(plan).values())) == (3, ["concurrency-limit"] * 4)


def test_numa_annotations(cluster):
    halves = [node("n", cpu=8, labels={"topology.kubenexus.io/numa-nodes": "2"})]
    one_node = {"numa.scheduling.kubenexus.io/policy": "single-numa"}
    only_memory = one_node | {"numa.scheduling.kubenexus.io/resources": "memory"}
    asked = [(4, one_node), (5, one_node), (5, only_memory), (5, None)]
    fits = [bool(cluster.place(halves, [pod(cpu=cpu, annotations=notes)]).matches) for cpu, notes in asked]
    assert fits == [True, False, True, True]


def test_pods_run_on_htcondor_slots_and_submit_files_on_nodes(cluster):
    slots = [pslot("slot1@condor", 2, OpSys="LINUX"), *cluster.slots([node("k8s", cpu=1, more={"pods": 9})])]
    pods = cluster.jobs([deployment("web", 3, nodeSelector={"kubernetes.io/os": "linux"})])
    assert machines(decide(slots, pods)) == {"condor": 2}
    submitted = cluster.jobs('executable = a\nrequirements = TARGET.Arch == "X86_64"\nqueue\n')
    assert machines(decide(slots[1:], submitted)) == {"k8s": 1}


@pytest.mark.parametrize(
    ("arguments", "evicts"), [("", True), ("([urgent = 5])", True), ("([other = 5])", False)]
)
def test_a_higher_class_evicts_under_the_shipped_policy(cluster, arguments, evicts):
    policy = f"use POLICY : PriorityClasses{arguments}\n"
    (rules,) = cluster.slots([node("n")], policy)
    busy = [
        claimed(slot(f"slot1@{name}", Rank=rules.expr("Rank"), CurrentRank=rank), "bob")
        for name, rank in (("a", 2), ("b", 1))
    ]
    jobs = cluster.jobs(
        [thing("PriorityClass", "urgent", value=100), pod(priorityClassName="urgent")], policy
    )
    assert [eviction.slot for eviction in decide(busy, jobs, policy).evictions] == ["slot1@b"] * evicts
    assert machines(decide([*busy, rules], jobs, policy)) == {"n": 1}


def test_a_higher_class_goes_first_and_the_default_class_applies(cluster):
    classes = [
        thing("PriorityClass", "usual", value=5, globalDefault=True),
        thing("PriorityClass", "low", value=-5),
    ]
    plan = cluster.place([node("n", cpu=1)], [*classes, pod("first", priorityClassName="low"), pod("second")])
    assert [match.job for match in plan.matches] == ["2.0"]


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"runtimeClassName": "kata"}, "runtimeClassName"),
        ({"nodeSelectr": {"a": "b"}}, "nodeSelectr"),
        ({"annotations": {"kueue.x-k8s.io/podset-slice-size": "2"}}, "podset-slice-size"),
        ({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]}, "persistentVolumeClaim"),
        (
            {"containers": [{"ports": [{"hostPort": 80}]}]},
            "hostPort takes account only of the pods in this file",
        ),
        ({"affinity": {"podAntiAffinity": {REQUIRED: [near("elsewhere")]}}}, "podAntiAffinity"),
        ({"priorityClassName": "gold"}, "gold"),
        ({"tolerations": [{"operator": "Exists", "tolerationSeconds": 5}]}, "tolerationSeconds"),
    ],
)
def test_what_is_not_honoured_is_named(cluster, spec, named):
    assert named in cluster.warnings([pod(**spec)])
    assert not cluster.warnings([pod(restartPolicy="Never", labels={"app": "mine"})])


def test_a_wide_urgent_pod_takes_a_node_from_several_lesser_ones(cluster):
    policy = "use POLICY : PriorityClasses([ urgent = 10; 'best-effort' = -10 ])\n"
    world = World(cluster.slots([node("n", cpu=4)], policy), policy)
    world.submit(cluster.read([deployment("fill", 4, priorityClassName="best-effort")], policy).ads)
    world.cycle()
    world.submit(cluster.read([pod(cpu=3, priorityClassName="urgent")], policy, first_cluster=2).ads)
    world.cycle(after=60)
    assert (world.count(1), world.count(2), len(world.evicted)) == (1, 1, 3)
    assert world.stands_still()
