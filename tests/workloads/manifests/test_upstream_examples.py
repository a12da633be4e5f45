"""The examples of the projects whose kinds we read, each with the jobs that its text describes.

NEGOTIATOR_CLONES names a folder with a git clone of each repository below. The files are read from there.
"""

import os
import subprocess
from pathlib import Path

import pytest

from negotiator.model.gang.ad import is_gang_ad, read_gang
from negotiator.model.gang.members import expand

CLONES = Path(os.environ.get("NEGOTIATOR_CLONES", "clones"))
SITE, RAY, TRAIN = "site/static/examples", "ray-operator/config/samples/ray-", "examples/yaml"
TORCH = "manifests/base/runtimes/torch_distributed"

# By repository and commit: the files, their pods, CPUs and GPUs, each gang's minimum, and words of a warning.
EXAMPLES = {
    ("jobset", "08dfbdfd6827"): [
        (f"{SITE}/depends-on/depends-on", 6, 0, 0, [], "loses its start order"),
        (f"{SITE}/simple/coordinator", 5, 0, 0, [], ""),
        (f"{SITE}/simple/exclusive-placement", 9, 0, 0, [1], "failurePolicy"),
        (f"{SITE}/simple/paralleljobs", 5, 0, 0, [], ""),
        (f"{SITE}/simple/group", 4, 0, 0, [], ""),
        (f"{SITE}/startup-policy/startup-driver-ready", 5, 0, 0, [], "loses its start order"),
        (f"{SITE}/tpu-multislice/v6e-jax-workload", 8, 0, 0, [8], "failurePolicy"),
        (f"{SITE}/pytorch/resnet-cifar10/resnet", 4, 0, 0, [], ""),
        (
            f"{SITE}/workload-aware-scheduling/preemption/high-priority-jobset",
            4,
            12,
            0,
            [4],
            "Workload is not",
        ),
    ],
    ("lws", "060ab4da17ee"): [
        ("docs/examples/sample/lws", 12, 0.6, 0, [], ""),
        ("docs/examples/sample/lws-exclusive-placement", 12, 0.6, 0, [4], ""),
        ("docs/examples/sample/lws-multi-template", 12, 0.6, 0, [], ""),
        ("docs/examples/sample/gang-scheduling/lws-sample-volcano", 8, 0.4, 0, [4, 4], ""),
        ("docs/examples/vllm/GPU/lws", 4, 500, 32, [], ""),
        ("docs/examples/sglang/lws", 4, 0, 4, [], ""),
    ],
    ("trainer", "8c0f5059bd51"): [
        (f"{TRAIN}/01-multi-node {TORCH}", 3, 0, 0, [], ""),
        (f"{TRAIN}/02-runtime-patches {TORCH}", 2, 4, 0, [], ""),
        (f"{TRAIN}/03-kueue-integration", 3, 6, 0, [3], "which is not in this file"),
        (f"{TRAIN}/04-volcano-integration", 4, 4, 0, [4], ""),
        (f"{TRAIN}/05-multi-step", 3, 4, 0, [], "loses its start order"),
        ("examples/flux/lammps-train-job examples/flux/flux-runtime", 2, 0, 0, [], ""),
    ],
    ("kuberay", "feeaf72facab"): [
        (f"{RAY}cluster.complete", 2, 1, 0, [], ""),
        (f"{RAY}cluster.autoscaler", 1, 1.5, 0, [], "loses its bounds"),
        (f"{RAY}cluster.kai-gpu-sharing", 3, 3, 1, [3], "Queue is not honoured"),
        (f"{RAY}cluster.kai-scheduler", 3, 3, 0, [3], "Queue is not honoured"),
        (f"{RAY}cluster.volcano-scheduler-queue", 3, 3, 0, [3], "Queue is not honoured"),
        (f"{RAY}cluster.tpu-v6e-16-multihost", 5, 104, 0, [], ""),
        (f"{RAY}job.sample", 3, 1.7, 0, [], "loses its start order"),
        (f"{RAY}job.sidecar-mode", 2, 2.5, 0, [], ""),
        (f"{RAY}job.kueue-toy-sample", 3, 2.5, 0, [], "loses its start order"),
        (f"{RAY}job.use-existing-raycluster", 1, 0.5, 0, [], "clusterSelector"),
        (f"{RAY}service.sample", 2, 2.5, 0, [], ""),
    ],
    ("KAI-Scheduler", "72de64fc8eca"): [
        ("docs/batch/batch-job", 2, 0, 2, [], ""),
        ("docs/batch/pytorch-job", 3, 0, 3, [3], ""),
        ("docs/elastic/pytorch-elastic", 2, 8, 0, [1], "elasticPolicy.metrics"),
        ("docs/gpu-sharing/gpu-sharing", 1, 0, 0.5, [], ""),
        ("examples/ray/ray-job", 4, 1.1, 3, [2], ""),
    ],
    ("kueue", "ff69552e79ad"): [
        (f"{SITE}/jobs/sample-jobset-tas-combined", 8, 8, 0, [8], ""),
        (f"{SITE}/jobs/sample-jobset-tas-sliced", 8, 8, 0, [8], ""),
        (f"{SITE}/jobs/sample-job-partial-admission", 20, 20, 0, [5], ""),
        (f"{SITE}/jobs/sample-mpijob", 3, 3, 0, [3], ""),
        (f"{SITE}/pods-kueue/kueue-pod-group", 2, 6, 0, [2], ""),
        (f"{SITE}/serving-workloads/sample-leaderworkerset-tas", 6, 1, 4, [3, 3], ""),
        (f"{SITE}/serving-workloads/sample-statefulset", 3, 0.3, 0, [3], ""),
    ],
    ("spark-operator", "38082f3318e9"): [
        ("examples/spark-pi-python", 2, 2, 0, [], ""),
        ("examples/spark-pi-yunikorn", 3, 3, 0, [3], ""),
        ("examples/spark-pi-pod-template", 2, 2, 0, [], "podAffinityTerm"),
        ("examples/spark-pi-dynamic-allocation", 3, 3, 0, [], "loses its bounds"),
    ],
    ("grove", "fcc3b3bbbc5e"): [
        ("operator/samples/simple/simple2-explicit-startup-order", 9, 0.09, 0, [9], "metrics"),
        ("operator/samples/user-guide/01_core-concepts/multi-node-aggregated", 8, 0.08, 0, [4], ""),
    ],
}


def text_of(repository, commit, name):
    command = ["git", "-C", str(CLONES / repository), "show", f"{commit}:{name}.yaml"]
    shown = subprocess.run(command, capture_output=True, text=True, check=False)
    if shown.returncode:
        pytest.skip(f"NEGOTIATOR_CLONES has no clone of {repository} with the commit {commit}")
    return shown.stdout


@pytest.mark.parametrize(
    ("source", "example"),
    [pytest.param(source, each, id=each[0]) for source, examples in EXAMPLES.items() for each in examples],
)
def test_an_example_gives_its_jobs(cluster, source, example):
    names, pods, cpus, gpus, minimums, warning = example
    workload = cluster.read("\n---\n".join(text_of(*source, name) for name in names.split()), slots=tuple)
    jobs = [job for ad in workload.ads for job in expand(ad)]
    totals = [round(sum(job.number(f"Request{name}", 0) for job in jobs), 6) for name in ("Cpus", "GPUs")]
    assert [len(jobs), *totals] == [pods, cpus, gpus]
    assert [read_gang(ad).minimum for ad in workload.ads if is_gang_ad(ad)] == minimums
    assert warning in "\n".join(workload.warnings) if warning else not workload.warnings
