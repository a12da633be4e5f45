"""A RayCluster's worker groups as the pool: admission judges by what it can scale to."""

import json

import pytest

from tests.workloads.manifests.scenario import thing


def group(name, least, most, limits, **fields):
    template = {"spec": {"containers": [{"name": "ray", "resources": {"limits": limits}}]}}
    return {"groupName": name, "minReplicas": least, "maxReplicas": most, "template": template, **fields}


def ray_cluster(*groups):
    return [thing("RayCluster", "ray", {"enableInTreeAutoscaling": True, "workerGroupSpecs": list(groups)})]


CPU = group("cpu", 2, 4, {"cpu": 8, "memory": "4Gi"})
MEMORY = group("memory", 0, 2, {"cpu": 4, "memory": "8Gi"})
GPU = group("gpu", 2, 8, {"cpu": 4, "memory": "16Gi", "nvidia.com/gpu": 1})


@pytest.mark.parametrize(
    ("groups", "job", "verdict", "words"),
    [
        ([GPU], "Replicas = 2; RequestGpus = 1", "allow", ""),
        ([GPU], "Replicas = 8; RequestGpus = 1", "warn", "gpu"),
        ([MEMORY], "Replicas = 1", "warn", "memory"),
        ([CPU], "Replicas = 8; RequestGpus = 1", "reject", "gpu"),
        ([GPU], "Replicas = 16; RequestGpus = 1", "reject", "raise maxcount to 16"),
        ([CPU], "Replicas = 5; RequestCpus = 8", "reject", "at most 4 replicas"),
        ([CPU, MEMORY], "RequestCpus = 8; RequestMemory = 8192", "reject", "at most 4 cpus"),
    ],
)
def test_verdicts(cli, cluster, groups, job, verdict, words):
    slots, jobs = cluster.path(ray_cluster(*groups)), cluster.path(f'[ MyType = "Gang"; {job} ]', "job.ad")
    answer = json.loads(cli(f"admit {jobs} --slots {slots} --json").out)
    assert answer["verdict"] == verdict
    assert words in " ".join(answer["reasons"] + answer["fixes"]).lower()


def test_ray_hands_out_what_the_group_states(cluster):
    parameters = {"num-cpus": "2", "resources": '"{\\"Licence\\": 3}"'}
    stated = group(
        "w", 1, 3, {"cpu": 8, "memory": "1Gi"}, replicas=2, numOfHosts=2, rayStartParams=parameters
    )
    *workers, template = cluster.slots(ray_cluster(stated, GPU | {"suspend": True}))
    assert [(slot["Cpus"], slot["Memory"], slot["Licence"]) for slot in workers] == [(2, 1024, 3)] * 4
    assert (template["MyType"], template["MaxCount"]) == ("SlotTemplate", 6)
