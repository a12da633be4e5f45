"""The kinds of operators, and the labels and annotations of their schedulers."""

import json
from collections import Counter

import pytest

from classads.errors import InputError
from negotiator.model.gang.ad import read_gang
from tests.workloads.manifests.scenario import by_role, container, machines, node, pod, template, thing

HOST, RACK = "kubernetes.io/hostname", "example.com/rack"
KUEUE, PODSET = {"kueue.x-k8s.io/queue-name": "default"}, "kueue.x-k8s.io/podset"
GPU = "nvidia.com/gpu"


def racks(**cpus):
    """`a1=2` is a node of 2 CPUs in the rack a."""
    return [node(name, count, labels={RACK: name[0]}) for name, count in cpus.items()]


def sizes(plan, key=str):
    return sorted(Counter(key(name) for name in Counter(machines(plan)).elements()).values())


def rack_of(name):
    return name[0]


def replicated(name, replicas=1, pods=1, pod_template=None, **fields):
    job = {"spec": {"parallelism": pods, "completions": pods, "template": pod_template or template()}}
    return {"name": name, "replicas": replicas, "template": job, **fields}


def job_set(*jobs, labels=None, annotations=None, **spec):
    return thing("JobSet", "set", {"replicatedJobs": list(jobs), **spec}, labels, annotations)


def leader_worker_set(labels=None, annotations=None, worker=None, **group):
    group = {"size": 2, "workerTemplate": worker or template(), **group}
    return thing(
        "LeaderWorkerSet", "lws", {"replicas": 2, "leaderWorkerTemplate": group}, labels, annotations
    )


def ray(labels=None, **spec):
    workers = [{"groupName": "w", "minReplicas": 1, "replicas": 3, "template": template()}]
    return thing(
        "RayCluster",
        "ray",
        {"headGroupSpec": {"template": template()}, "workerGroupSpecs": workers, **spec},
        labels,
    )


def pytorch(master, worker, labels=None, annotations=None, workers=3):
    specs = {"Master": {"template": master}, "Worker": {"replicas": workers, "template": worker}}
    return thing("PyTorchJob", "train", {"pytorchReplicaSpecs": specs}, labels, annotations)


KAI = template(schedulerName="kai-scheduler")
RAY_GANG = {"ray.io/gang-scheduling-enabled": "true"}


@pytest.mark.parametrize(
    ("workload", "placed"),
    [
        (job_set(replicated("w", 2, 2)), 3),
        (job_set(replicated("w", 2, 2), labels=KUEUE), 0),
        (job_set(replicated("a", 1, 2, KAI), replicated("b", 1, 2, KAI)), 2),
        (leader_worker_set(), 3),
        (leader_worker_set(KUEUE), 2),
        (ray(), 3),
        (ray(RAY_GANG), 0),
        (ray(RAY_GANG, enableInTreeAutoscaling=True), 2),  # the head has half a CPU more
        (pytorch(KAI, KAI), 0),
        (thing("Job", "j", {"parallelism": 4, "template": KAI}), 3),
    ],
)
def test_four_pods_on_three_cpus(cluster, workload, placed):
    assert len(cluster.place([node("n", 3)], [workload]).matches) == placed


def test_a_job_set_keeps_its_order(cluster):
    after = [{"name": "fetch", "status": "Complete"}]
    (ad,) = cluster.read([job_set(replicated("fetch"), replicated("w", dependsOn=after), labels=KUEUE)]).ads
    fetch, workers = read_gang(ad).roles
    assert (str(fetch.ready), workers.starts_after) == ("false", (("fetch",),))


def test_each_job_of_a_set_counts_its_own_pods(cluster):
    runs = template(containers=[{"command": ["true"]}])
    jobs = cluster.jobs([job_set(replicated("a", 1, 1, runs), replicated("b", 2, 2, runs))], run_on_host=True)
    assert [job["Environment"][-1] for job in jobs] == list("00101")


@pytest.mark.parametrize(
    "workload",
    [
        job_set(replicated("w", 2, 2), annotations={"alpha.jobset.sigs.k8s.io/exclusive-topology": RACK}),
        job_set(
            *(replicated(n, 1, 2) for n in "xy"),
            annotations={"alpha.jobset.sigs.k8s.io/exclusive-topology": RACK},
        ),
        leader_worker_set(annotations={"leaderworkerset.sigs.k8s.io/exclusive-topology": RACK}),
    ],
)
def test_an_exclusive_topology_gives_each_pair_a_rack_of_its_own(cluster, workload):
    assert sizes(cluster.place(racks(a1=9, b1=1, b2=1, c1=1), [workload]), rack_of) == [2, 2]
    assert sizes(cluster.place(racks(a1=9, c1=1), [workload]), rack_of) == [2]


def runtime(**spec):
    trainer = {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}}
    pods = {"spec": {"template": template(containers=[container(cpu=1, memory="1Gi") | {"name": "node"}])}}
    jobs = [
        {"name": "launcher", "template": {"metadata": trainer, **pods}},
        {"name": "node", "template": pods},
    ]
    return thing("ClusterTrainingRuntime", "mpi", {"template": {"spec": {"replicatedJobs": jobs}}, **spec})


@pytest.mark.parametrize(
    ("launcher_trains", "expected"),
    [(False, [("launcher", 2)] + [("node", 1)] * 3), (True, [("launcher", 2)] + [("node", 2)] * 2)],
)
def test_a_train_job_is_laid_over_its_runtime(cluster, launcher_trains, expected):
    selecting = {"name": "node", "template": {"spec": {"template": {"spec": {"nodeSelector": {RACK: "b"}}}}}}
    spec = {
        "runtimeRef": {"name": "mpi"},
        "trainer": {"numNodes": 3, "resourcesPerNode": {"requests": {"cpu": 2}}},
        "runtimePatches": [{"trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [selecting]}}}}],
    }
    policies = {
        "mlPolicy": {"mpi": {"runLauncherAsNode": launcher_trains}},
        "podGroupPolicy": {"coscheduling": {}},
    }
    objects = [runtime(**policies), thing("TrainJob", "t", spec)]
    jobs = cluster.jobs(objects)
    assert [(job["GangRole"], job["RequestCpus"]) for job in jobs] == expected
    assert ({job["RequestMemory"] for job in jobs}, cluster.warnings(objects)) == ({1024}, "")
    assert set(by_role(cluster.place(racks(a1=4, b1=9), objects))["node"]) == {"b1"}


def test_a_kai_pod_group_with_subgroups_and_topology(cluster):
    subgroups = [
        {"name": "both", "topologyConstraint": {"requiredTopologyLevel": RACK}},
        {"name": "x", "minMember": 1, "parent": "both"},
        {"name": "y", "minMember": 2, "parent": "both"},
    ]
    pods = [
        pod(f"{name}-{n}", {"kai.scheduler/subgroup-name": name}, {"pod-group-name": "g"})
        for name in "xy"
        for n in range(2)
    ]
    objects = [thing("PodGroup", "g", {"minMember": 3, "subGroups": subgroups}), *pods]
    assert by_role(cluster.place(racks(a1=2, b1=3), objects)) == {"x": ["b1"], "y": ["b1", "b1"]}
    assert (cluster.place(racks(a1=2, b1=2), objects).matches, cluster.warnings(objects)) == ((), "")


@pytest.mark.parametrize(
    ("annotations", "placed", "warns"),
    [
        ({"gpu-fraction": "0.25"}, 8, False),
        ({"gpu-fraction": "0.6"}, 3, True),
        ({"gpu-fraction": "0.5", "gpu-fraction-num-devices": "2"}, 2, True),
        ({"gpu-fraction": "0.25", "gpu-fraction-num-devices": "3"}, 0, True),
        ({"gpu-memory": "20000"}, 4, True),
        ({"gpu-memory": "50000"}, 0, True),
    ],
)
def test_parts_of_two_gpus(cluster, annotations, placed, warns):
    nodes = [node("gpu", 16, labels={f"{GPU}.memory": "40000"}, more={GPU: 2}), node("cpu", 16)]
    pods = [pod(f"p{n}", annotations=annotations) for n in range(9)]
    assert machines(cluster.place(nodes, pods)) == ({"gpu": placed} if placed else {})
    assert (next(iter(annotations)) in cluster.warnings(pods)) == warns


@pytest.mark.parametrize(
    "workload",
    [
        pytorch(*[template(None, {f"{PODSET}-required-topology": RACK, f"{PODSET}-group-name": "g"})] * 2),
        pytorch(
            KAI, KAI, None, {"kai.scheduler/topology": "t", "kai.scheduler/topology-required-placement": RACK}
        ),
    ],
)
def test_roles_that_share_a_topology_share_its_domain(cluster, workload):
    assert set(machines(cluster.place(racks(a1=3, b1=2, b2=2, c1=1), [workload]))) == {"b1", "b2"}
    assert not cluster.place(racks(a1=3, c1=1), [workload]).matches


SLICES = {f"{PODSET}-slice-required-topology": HOST, f"{PODSET}-slice-size": "2"}
LAYERS = json.dumps([{"topology": RACK, "size": 4}, {"topology": HOST, "size": 2}])


@pytest.mark.parametrize(
    ("annotations", "cpus", "placed"),
    [
        (SLICES, {"a1": 3, "b1": 3}, [2, 2]),
        (SLICES, {"a1": 3, "a2": 1}, []),
        (SLICES | {f"{PODSET}-required-topology": RACK}, {"a1": 3, "b1": 3}, []),
        ({f"{PODSET}-slice-required-topology-constraints": LAYERS}, {"a1": 3, "a2": 3}, [2, 2]),
        ({f"{PODSET}-slice-required-topology-constraints": LAYERS}, {"a1": 3, "b1": 3}, []),
    ],
)
def test_slices_of_four_pods(cluster, annotations, cpus, placed):
    job = thing("Job", "j", {"parallelism": 4, "template": template(None, annotations)}, KUEUE)
    assert sizes(cluster.place(racks(**cpus), [job])) == placed


@pytest.mark.parametrize(
    ("conf", "cpus", "mebibytes"),
    [
        ({}, 1, 1024 + 409),
        ({"spark.executor.pyspark.memory": "2000"}, 1, 3433),
        ({"spark.memory.offHeap.enabled": "true", "spark.memory.offHeap.size": "1g"}, 1, 2457),
        ({"spark.memory.offHeap.size": "1g"}, 1, 1433),
        ({"spark.executor.memory": "4g", "spark.executor.memoryOverheadFactor": "0.25"}, 1, 5120),
        ({"spark.kubernetes.executor.request.cores": "250m", "spark.executor.cores": "4"}, 0.25, 1433),
    ],
)
def test_spark_conf_sizes_the_executors(cluster, conf, cpus, mebibytes):
    objects = [thing("SparkApplication", "etl", {"type": "Python", "sparkConf": conf})]
    driver, executor = cluster.jobs(objects)
    assert (driver["RequestMemory"], cluster.warnings(objects)) == (1433, "")
    assert (executor["RequestCpus"], executor["RequestMemory"]) == (cpus, mebibytes)


def test_sparks_templates_sidecars_and_selectors(cluster):
    conf = {f"spark.kubernetes.executor.node.selector.{RACK}": "b"}
    spec = {"driver": {"template": template(cpu=9, nodeSelector={RACK: "a"}), "sidecars": [container(cpu=2)]}}
    objects = [thing("SparkApplication", "etl", {"sparkConf": conf, **spec})]
    assert [job["RequestCpus"] for job in cluster.jobs(objects)] == [3, 1]
    assert [match.slot for match in cluster.place(racks(a1=9, b1=9), objects).matches] == [
        "slot1@a1",
        "slot1@b1",
    ]


@pytest.mark.parametrize(
    "key",
    [
        *("kai.scheduler/preemptibility", "gpu-fraction-num-devices", "mps", "runai/gpu", "grove.io/new"),
        *("leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology", "alpha.jobset.sigs.k8s.io/no-schedule"),
        *("ray.io/new", "volcano.sh/preemptable", "yunikorn.apache.org/task-groups", f"{PODSET}-group-name"),
    ],
)
@pytest.mark.parametrize("place", ["labels", "annotations"])
def test_an_unread_label_of_a_known_scheduler_is_warned_of(cluster, key, place):
    in_template = job_set(replicated("w", pod_template=template(**{place: {key: "1"}})))
    for workload in (
        pod(**{place: {key: "1"}}),
        job_set(replicated("w"), **{place: {key: "1"}}),
        in_template,
    ):
        assert f"{key} is not honoured" in cluster.warnings([workload])


def test_a_label_that_another_overrules_is_warned_of(cluster):
    labels = {"kueue.x-k8s.io/queue-name": "a", "kai.scheduler/queue": "b"}
    assert "kai.scheduler/queue is not honoured" in cluster.warnings([pod(labels=labels)])


@pytest.mark.parametrize(
    ("workload", "message"),
    [
        (job_set(), "replicatedJobs is missing"),
        (job_set(replicated("a"), replicated("a")), "two replicated Jobs are named a"),
        (job_set(replicated("a", dependsOn=[{"name": "b"}])), "names the unknown 'b'"),
        (thing("LeaderWorkerSet", "l", {}), "workerTemplate is missing"),
        (thing("RayJob", "r", {}), "headGroupSpec.template is missing"),
        (thing("TrainJob", "t", {}), "runtimeRef.name is missing"),
        (pod(annotations={"gpu-fraction": "1.5"}), "gpu-fraction is out of range"),
        (pod(annotations={f"{PODSET}-slice-required-topology": HOST}), "needs a size"),
        (pod(annotations={f"{PODSET}-slice-required-topology-constraints": "[1]"}), "1 to 3 layers"),
    ],
)
def test_faults(cluster, workload, message):
    with pytest.raises(InputError, match=message):
        cluster.read([workload])


def test_a_manifest_that_makes_no_job_says_so(cluster):
    assert "there is no job" in cluster.warnings(
        [thing("Deployment", "d", {"replicas": 0, "template": template()})]
    )
