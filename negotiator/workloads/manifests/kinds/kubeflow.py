"""Reads the training jobs of Kubeflow's first API, which differ only in the name of one field."""

from collections.abc import Iterator, Mapping

from attrs import evolve

from classads.parser import parse
from negotiator.model.gang.failure import ENDS_GANG
from negotiator.workloads.manifests import restarts
from negotiator.workloads.manifests.drafts import Draft, DraftRole
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.kinds.kubeflow_setup import setup_of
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
    named = {name.lower(): spec for name, spec in specs.entries().items()}
    roles = {name: _role(name, named, job, manifest) for name in named}
    if "worker" in roles:
        _make_elastic(roles["worker"], job.spec["elasticPolicy"], list(roles.values()))
    launching = job.spec["launcherCreationPolicy"].choice("AtStartup", "WaitForWorkersReady", default="")
    if launching == "WaitForWorkersReady" and {"launcher", "worker"} <= roles.keys():
        roles["launcher"].starts_after = ["worker"]
    yield Draft(job.name, job.namespace, job.field, list(roles.values()))


def _role(name: str, specs: Mapping[str, Field], job: Object, manifest: Manifest) -> DraftRole:
    implied = {"training.kubeflow.org/job-name": job.name, "training.kubeflow.org/replica-type": name}
    spec = specs[name]
    template = PodTemplate.at(spec["template"], job, implied)
    if manifest.runs_pods:
        template = evolve(template, setup=setup_of(job, specs, name))
    run = job.spec["runPolicy"]
    policy = run["schedulingPolicy"] or job.spec["schedulingPolicy"]
    defaults = run_attributes(run, template) | _failure_rule(name, specs, job)
    shared = policy_attributes(policy, manifest)
    timeout = {"ScheduleTimeout": shared.pop("ScheduleTimeout")} if "ScheduleTimeout" in shared else {}
    pods = read_pods(template, manifest, defaults=defaults | shared)
    membership = labelled_membership(template, manifest)
    # Pods that are run learn each other's addresses from being placed together.
    if membership is None and (policy or manifest.runs_pods or is_operator_gang(template, pods, manifest)):
        membership = own_membership(template, policy["minAvailable"], timeout)
    return DraftRole(name, spec, spec["replicas"].number(1), pods, membership=membership)


def _failure_rule(name: str, specs: Mapping[str, Field], job: Object) -> dict[str, object]:
    run, is_launcher = job.spec["runPolicy"], name == "launcher"
    default = "OnFailure" if is_launcher or job.kind in ("pytorchjob", "paddlejob") else "Never"
    limit = run["backoffLimit"].number(restarts.JOB_BACKOFF_LIMIT if is_launcher else restarts.NO_LIMIT)
    rule = restarts.of_kubeflow(specs[name]["restartPolicy"], default, limit)
    # The job is done when its leader is. Servers never exit by themselves, so they are always cleaned up.
    cleaning = (run["cleanPodPolicy"] or job.spec["cleanPodPolicy"]).text("None") != "None"
    if cleaning or not specs.keys().isdisjoint(("launcher", "ps")):
        leader = next(filter(specs.__contains__, ("launcher", "chief", "master", "worker")), None)
        if name == leader and job.spec["successPolicy"].text("") != "AllWorkers":
            rule[ENDS_GANG] = parse("GangIndex == 0")
    return rule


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
