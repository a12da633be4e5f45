"""Reads Volcano's Job, a gang whose roles are its tasks."""

from collections.abc import Iterator

from attrs import evolve

from negotiator.model.gang.failure import ENDS_GANG
from negotiator.workloads.manifests import restarts
from negotiator.workloads.manifests.drafts import Draft, DraftRole
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.kinds.volcano_setup import setup_of
from negotiator.workloads.manifests.manifest import Manifest, Object, name_in
from negotiator.workloads.manifests.membership import labelled_membership, own_membership, policy_attributes
from negotiator.workloads.manifests.pods import numa_attributes, read_pods
from negotiator.workloads.manifests.template import PodTemplate

_DEFAULT_RETRIES = 3


def is_job(found: Object) -> bool:
    return found.kind == "job" and found.group.endswith("volcano.sh")


def read_job(job: Object, manifest: Manifest) -> Iterator[Draft]:
    spec = job.spec
    _check_policies(spec["policies"])
    shared = policy_attributes(spec, manifest)
    roles = [_task(task, number, job, shared, manifest) for number, task in enumerate(spec["tasks"].items())]
    _check_names(roles, spec["tasks"])
    of_tasks = sum(role.replicas if role.minimum is None else role.minimum for role in roles)
    minimum = spec["minAvailable"].number(of_tasks)
    for role in roles:
        if role.membership and not role.membership.is_open:
            role.membership = evolve(role.membership, minimum=minimum)
        if minimum >= of_tasks:
            role.minimum = role.replicas if role.minimum is None else role.minimum
        elif role.minimum is not None:
            role.minimum = None
            role.origin["minAvailable"].warn(
                "is ignored, as by Volcano: the job's own minimum is below its tasks'"
            )
    yield Draft(job.name, job.namespace, job.field, roles)


def _task(task: Field, number: int, job: Object, shared: dict[str, object], manifest: Manifest) -> DraftRole:
    name = name_in(task["name"]) if task["name"] else f"default{number}"
    _check_policies(task["policies"])
    template = PodTemplate.at(
        task["template"], job, {"volcano.sh/job-name": job.name, "volcano.sh/task-spec": name}
    )
    replicas = task["replicas"].number(0)
    if manifest.runs_pods:
        template = evolve(template, setup=setup_of(job.spec, name))
    defaults = shared | numa_attributes(task["topologyPolicy"]) | _failure_rule(task, job.spec)
    if task["dependsOn"]["iteration"].choice("any", "all", default="all") == "any":
        task["dependsOn"]["iteration"].warn("is read as `all`")
    return DraftRole(
        name,
        task,
        replicas,
        read_pods(template, manifest, defaults=defaults),
        minimum=task["minAvailable"].number(None, most=replicas),
        starts_after=task["dependsOn"]["name"].texts(),
        membership=labelled_membership(template, manifest)
        or own_membership(template, job.spec["minAvailable"]),
    )


def _check_names(roles: list[DraftRole], tasks: Field) -> None:
    if not roles:
        raise tasks.error("is missing")
    names: set[str] = set()
    for role in roles:
        if role.name in names:
            raise role.origin["name"].error(f"is a duplicate: two tasks are named {role.name}")
        names.add(role.name)
    for role in roles:
        if unknown := set(role.starts_after) - names:
            raise role.origin["dependsOn"].error(f"names the unknown task {min(unknown)!r}")


def _check_policies(policies: Field) -> None:
    seen: set[str] = set()
    for policy in policies.items():
        events = {policy["event"].text(""), *policy["events"].texts()} - {""}
        if events and policy["exitCode"]:
            raise policy.error("has both an event and an exitCode")
        if events & seen:
            raise policy.error(f"is a duplicate: two policies are for the event {min(events & seen)!r}")
        seen |= events


def _failure_rule(task: Field, spec: Field) -> dict[str, object]:
    """Read the policies that apply to a task. Its own go before the job's."""
    retries = spec["maxRetry"].number(0) or _DEFAULT_RETRIES
    actions = {
        "RestartJob": restarts.restarted(retries),
        "RestartPod": restarts.replaced(retries),
        **dict.fromkeys(("AbortJob", "TerminateJob"), restarts.failing()),
    }
    # A pod that the kubelet restarts never counts as failed.
    can_fail = task["template"]["spec"]["restartPolicy"].text("Never") == "Never"
    rule: dict[str, object] = {}
    for policy in (*spec["policies"].items(), *task["policies"].items()):
        events, action = {policy["event"].text(""), *policy["events"].texts()}, policy["action"].text("")
        if events & {"PodFailed", "*"} and action in actions:
            rule |= actions[action] if can_fail else {}
        elif "TaskCompleted" in events and action == "CompleteJob" and task["replicas"].number(0) == 1:
            rule[ENDS_GANG] = True
        else:
            policy.warn("is not honoured: only PodFailed is, and TaskCompleted with CompleteJob for one pod")
    return rule
