"""Reads Kubeflow's TrainJob, which is the JobSet of its runtime with some fields replaced."""

import math
from collections.abc import Iterator

from negotiator.workloads.manifests import operator_setup as setup
from negotiator.workloads.manifests import resources
from negotiator.workloads.manifests.drafts import Draft
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.kinds.jobset import job_set_draft
from negotiator.workloads.manifests.manifest import Manifest, Object
from negotiator.workloads.manifests.operator_setup import Setup
from negotiator.workloads.manifests.overlay import Patch, overlaid
from policies.language.values import quoted

RUNTIMES = ("clustertrainingruntime", "trainingruntime")

_ANCESTOR = "trainer.kubeflow.org/trainjob-ancestor-step"
_NODE = "node"  # the name of the Job, and of the container, that trains
_PLAIN_RUNTIME: Patch = {
    "spec": {
        "replicatedJobs": [
            {
                "name": _NODE,
                "template": {
                    "metadata": {"labels": {_ANCESTOR: "trainer"}},
                    "spec": {"template": {"spec": {"containers": [{"name": _NODE}]}}},
                },
            }
        ]
    }
}


def read_train_job(job: Object, manifest: Manifest) -> Iterator[Draft]:
    runtime = _runtime(job, manifest)
    spec = runtime.spec if runtime else job.spec["runtime"]
    patches = [
        patch["trainingRuntimeSpec"]["template"] for patch in job.spec["runtimePatches"].ignore().items()
    ]
    base = spec["template"] if runtime else overlaid(job.spec["runtimeRef"]["template"], _PLAIN_RUNTIME)
    if runtime is None:
        patches = [_only_the_nodes(patch) for patch in patches]
    patched = overlaid(base, *patches, *_overrides(job.spec["podTemplateOverrides"], base))
    job_set = overlaid(patched, *_trainer_patches(job.spec["trainer"], spec["mlPolicy"], patched))
    if runtime:
        job.spec["initializer"].ignore()
    policy = spec["podGroupPolicy"]
    gang: dict[str, object] | None = None
    if policy["coscheduling"]:
        gang = {"ScheduleTimeout": policy["coscheduling"]["scheduleTimeoutSeconds"].number(60) or 60}
    elif policy["volcano"]:
        gang = {}
    setups = (
        dict(_setups(job, spec["mlPolicy"], job_set, has_runtime=bool(runtime))) if manifest.runs_pods else {}
    )
    if setups and gang is None:  # pods that are run learn each other's addresses from being placed together
        gang = {}
    yield job_set_draft(job, job_set["spec"], manifest, [job_set["metadata"]], gang, setups)


def _setups(job: Object, policy: Field, job_set: Field, *, has_runtime: bool) -> Iterator[tuple[str, Setup]]:
    """Yield the name of each replicated Job, with what the runtime's framework needs there."""
    items = job_set["spec"]["replicatedJobs"].items()
    trainer = next(filter(_is_trainer, items), None)
    if trainer is None:
        return
    name, nodes = trainer["name"].text(), trainer["template"]["spec"]["completions"].number(1)
    processes = job.spec["trainer"]["numProcPerNode"]
    if mpi := policy["mpi"]:
        roles = [name] * mpi["runLauncherAsNode"].flag() + [_NODE]
        implementation = mpi["mpiImplementation"].choice(*setup.MPI_HOST_FILES, default="OpenMPI")
        mpi.warn(
            "sets up no ssh keys or servers here: mpirun must be able to reach the machines of its host file"
        )
        yield (
            name,
            setup.with_host_file(implementation, roles, processes.number(mpi["numProcPerNode"].number(1))),
        )
        return
    if policy["torch"] or (not has_runtime and "torch" in job.spec["runtimeRef"]["name"].text()):
        count = (
            processes.text("") or policy["torch"]["numProcPerNode"].text("") or _default_processes(trainer)
        )
        variables = setup.torchrun_node(setup.INDEX) | {"PET_NNODES": nodes, "PET_NPROC_PER_NODE": count}
    elif policy["jax"]:
        variables = {"JAX_COORDINATOR_ADDRESS": setup.MASTER_ENDPOINT, "JAX_PROCESS_ID": setup.INDEX}
        variables["JAX_NUM_PROCESSES"] = nodes
    else:
        return
    for item in items:
        yield item["name"].text(), setup.around(name, variables if item is trainer else {})


def _default_processes(trainer: Field) -> str:
    """torchrun counts a node's GPUs itself. Without any, there is a process for each CPU."""
    requests = resources.pod_requests(trainer["template"]["spec"]["template"]["spec"])
    has_gpus = any("gpu" in name and amount for name, amount in requests.items())
    return "auto" if has_gpus else str(max(1, math.ceil(requests.get("cpu", 1))))


def _is_trainer(item: Field) -> bool:
    return item["template"]["metadata"]["labels"].peek(_ANCESTOR).text("") == "trainer"


def _runtime(job: Object, manifest: Manifest) -> Object | None:
    reference = job.spec["runtimeRef"].ignore()
    kind = reference["kind"].choice("ClusterTrainingRuntime", "TrainingRuntime", default=RUNTIMES[0]).lower()
    name = reference["name"].text()
    runtime = manifest.find(kind, name, "default" if kind == RUNTIMES[0] else job.namespace)
    if runtime is None:
        reference.warn(
            f"names {quoted(name)}, which is not in this file, so only the nodes of `trainer` become jobs."
            " Add the runtime for its launcher, initializers, resources and gang policy"
        )
    return runtime


def _only_the_nodes(patch: Field) -> Field:
    """Keep what a patch says of the trainer's nodes. Its other Jobs are in the missing runtime."""
    nodes = [item for item in patch["spec"]["replicatedJobs"].items() if item["name"].text("") == _NODE]
    return overlaid(patch["none"], {"metadata": patch["metadata"], "spec": {"replicatedJobs": nodes}})


def _overrides(overrides: Field, template: Field) -> Iterator[Patch]:
    """Yield the patches of `podTemplateOverrides`, which releases before `runtimePatches` have."""
    known = {item["name"].text() for item in template["spec"]["replicatedJobs"].items()}
    for override in overrides.items():
        pod = {"metadata": override["metadata"], "spec": override["spec"]}
        for target in override["targetJobs"].items():
            if target["name"].text() in known:
                yield _job_patch(target["name"].text(), {"template": {"spec": {"template": pod}}})
            else:
                target.warn("is not honoured: the runtime has no such Job")


def _trainer_patches(trainer: Field, policy: Field, template: Field) -> Iterator[Patch]:
    """Yield what `trainer` and the runtime's `mlPolicy` change in each replicated Job.

    With MPI the trainer's Job is the launcher, and `numNodes` counts the pods of the Job named `node`.
    """
    trainer["numProcPerNode"].ignore()
    mpi, stated = policy.ignore()["mpi"], trainer["numNodes"].number(None)
    launcher_trains = mpi["runLauncherAsNode"].flag()
    program = {name: trainer[name] for name in ("image", "command", "args")}
    shared = {"resources": trainer["resourcesPerNode"], "env": trainer["env"]}
    for item in template["spec"]["replicatedJobs"].items():
        name = item["name"].text()
        is_trainer = _is_trainer(item)
        count = policy["numNodes"].number(1) if is_trainer else None
        if stated is not None and (name == _NODE if mpi else is_trainer):
            count = max(stated - 1, 1) if launcher_trains else stated
        if count is not None:
            sized = {"parallelism": str(count), "completions": str(count)}
            yield _job_patch(name, {"template": {"spec": sized}, **({"replicas": "1"} if is_trainer else {})})
        containers = item["template"]["spec"]["template"]["spec"]["containers"].items()
        has_node = any(container["name"].text("") == _NODE for container in containers)
        if has_node and (is_trainer or (launcher_trains and name == _NODE)):
            container: Patch = {"name": _NODE, **shared, **(program if is_trainer else {})}
            yield _job_patch(
                name, {"template": {"spec": {"template": {"spec": {"containers": [container]}}}}}
            )


def _job_patch(name: str, changes: dict[str, Patch]) -> Patch:
    return {"spec": {"replicatedJobs": [{"name": name, **changes}]}}
