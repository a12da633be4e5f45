"""Reads the training jobs of Kubeflow's first API, which differ only in the name of one field."""

from collections.abc import Iterator

from attrs import evolve

from negotiator.workloads.manifests.drafts import Draft, DraftRole
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.manifest import Manifest, Object
from negotiator.workloads.manifests.membership import (
    is_operator_gang,
    labelled_membership,
    own_membership,
    policy_attributes,
)
from negotiator.workloads.manifests.pods import read_pods, run_attributes
from negotiator.workloads.manifests.template import PodTemplate

REPLICA_SPECS = {
    "pytorchjob": "pytorchReplicaSpecs",
    "tfjob": "tfReplicaSpecs",
    "mpijob": "mpiReplicaSpecs",
    "paddlejob": "paddleReplicaSpecs",
    "xgboostjob": "xgbReplicaSpecs",
    "mxjob": "mxReplicaSpecs",
    "jaxjob": "jaxReplicaSpecs",
}


def read_training_job(job: Object, manifest: Manifest) -> Iterator[Draft]:
    specs = job.spec[REPLICA_SPECS[job.kind]]
    if not specs.entries():
        raise specs.error("is missing")
    roles = {name.lower(): _role(name.lower(), spec, job, manifest) for name, spec in specs.entries().items()}
    if "worker" in roles:
        _make_elastic(roles["worker"], job.spec["elasticPolicy"], list(roles.values()))
    launching = job.spec["launcherCreationPolicy"].choice("AtStartup", "WaitForWorkersReady", default="")
    if launching == "WaitForWorkersReady" and {"launcher", "worker"} <= roles.keys():
        roles["launcher"].starts_after = ["worker"]
    yield Draft(job.name, job.namespace, job.field, list(roles.values()))


def _role(name: str, spec: Field, job: Object, manifest: Manifest) -> DraftRole:
    implied = {"training.kubeflow.org/job-name": job.name, "training.kubeflow.org/replica-type": name}
    template = PodTemplate.at(spec["template"], job, implied)
    run = job.spec["runPolicy"]
    policy = run["schedulingPolicy"] or job.spec["schedulingPolicy"]
    defaults = run_attributes(run, template)
    shared = policy_attributes(policy, manifest)
    timeout = {"ScheduleTimeout": shared.pop("ScheduleTimeout")} if "ScheduleTimeout" in shared else {}
    pods = read_pods(template, manifest, defaults=defaults | shared)
    membership = labelled_membership(template, manifest)
    if membership is None and (policy or is_operator_gang(template, pods, manifest)):
        membership = own_membership(template, policy["minAvailable"], timeout)
    return DraftRole(name, spec, spec["replicas"].number(1), pods, membership=membership)


def _make_elastic(workers: DraftRole, policy: Field, roles: list[DraftRole]) -> None:
    """Apply an `elasticPolicy`: the gang needs only `minReplicas` workers, unless it states its own
    minimum.
    """
    if not policy:
        return
    least = policy["minReplicas"].number(workers.replicas, least=1, most=workers.replicas)
    most = policy["maxReplicas"].number(workers.replicas, least=workers.replicas)
    workers.bounds = {"MinReplicas": least, "MaxReplicas": most}
    if workers.membership and workers.membership.minimum is None and not workers.membership.is_open:
        for role in roles:
            role.minimum = least if role is workers else role.replicas
        needed = sum(role.minimum or 0 for role in roles)
        workers.membership = evolve(workers.membership, minimum=needed)
