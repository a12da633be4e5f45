"""Reads a manifest: each object by the reader of its kind, then pods into gangs, then gangs into ads."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

from classads.errors import InputError
from negotiator.model.gang.ad import MAX_MEMBERS
from negotiator.workloads.manifests import ownership
from negotiator.workloads.manifests.ads import ads_of
from negotiator.workloads.manifests.affinity import apply_rules
from negotiator.workloads.manifests.classes import check_class
from negotiator.workloads.manifests.drafts import Draft
from negotiator.workloads.manifests.grouping import BoundMembers, grouped
from negotiator.workloads.manifests.kinds import (
    core,
    grove,
    jobset,
    kubeflow,
    leader_worker_set,
    nodes,
    pod_gang,
    ray,
    ray_pool,
    spark,
    train_job,
    volcano,
)
from negotiator.workloads.manifests.manifest import Manifest, Object
from negotiator.workloads.manifests.membership import gang_label
from negotiator.workloads.manifests.template import PodTemplate
from negotiator.workloads.manifests.unread import report_unread
from negotiator.workloads.workload import SubmitContext, Workload
from policies.loading import load_text
from policies.policy import Policy

_Reader = Callable[[Object, Manifest], Iterable[Draft]]

_READERS: dict[str, _Reader] = {
    "pod": core.read_pod,
    "job": core.read_job,
    **dict.fromkeys(("deployment", "replicaset", "statefulset", "replicationcontroller"), core.read_replicas),
    **dict.fromkeys(("podcliqueset", "podgangset"), grove.read_clique_set),
    **dict.fromkeys(kubeflow.REPLICA_SPECS, kubeflow.read_training_job),
    "sparkapplication": spark.read_application,
    "jobset": jobset.read_job_set,
    "leaderworkerset": leader_worker_set.read_leader_worker_set,
    "trainjob": train_job.read_train_job,
    **dict.fromkeys(ray.KINDS, ray.read_ray),
}
# These are read together with the objects that name them.
_REFERRED_TO = ("podgang", "podclique", "podcliquescalinggroup", "clustertopology", "clustertopologybinding")
_CLASSES = ("priorityclass", "workloadpriorityclass")
_PLACING_NOTHING = (
    *("namespace", "configmap", "secret", "service", "serviceaccount", "ingress", "networkpolicy"),
    *("role", "rolebinding", "clusterrole", "clusterrolebinding", "customresourcedefinition", "topology"),
)
_QUOTAS = ("queue", "clusterqueue", "localqueue", "resourcequota", "elasticquota")


def read_workloads(text: str, file: str, context: SubmitContext, *, with_slots: bool) -> Workload:
    """Return a manifest's jobs and gangs, a cluster for each, and `with_slots` its Nodes too."""
    manifest = Manifest(text, file, _policy(context.knobs), context)
    drafts = grouped(_drafts(manifest), _bound_members(manifest))
    apply_rules(drafts, manifest)
    ads = [
        ad
        for cluster, draft in enumerate(drafts, context.first_cluster)
        for ad in ads_of(draft, context.owner, cluster)
    ]
    if drafts and context.check_files and not context.runs_pods:
        manifest.source.warn(
            "no container is run: these jobs are for advertised slots, and are held on the daemon's own."
            " --run-on-host runs their commands there",
            drafts[0].origin.value.line,
        )
    if with_slots:
        ads += nodes.read_nodes(manifest)
    else:
        _leave_out_the_pool(manifest)
    for found in manifest.objects:
        _report(found, manifest)
    if not ads and not any(manifest.source.warnings()):
        manifest.source.warn("there is no pod to place, so there is no job", 1)
    for overlay in manifest.source.overlays:
        report_unread(overlay)
    return Workload(tuple(ads), tuple(manifest.source.warnings()))


def read_nodes(text: str, file: str, knobs: Mapping[str, str]) -> Workload:
    """Return the slots of a manifest's Nodes and the claims of its bound Pods, or else its Ray workers."""
    manifest = Manifest(text, file, _policy(knobs))
    slots = nodes.read_nodes(manifest)
    if slots:
        _leave_out_the_jobs(manifest, ())
    else:
        slots = ray_pool.read_worker_groups(manifest)
        _leave_out_the_jobs(manifest, ray.KINDS)
    if not slots:
        cause = "the manifest has no Node, and no RayCluster with workers"
        raise InputError(cause, file=file, fix="give its workloads as jobs, not as slots")
    for node in manifest.all("node"):
        report_unread(node.field)
    return Workload(tuple(slots), tuple(manifest.source.warnings()))


def _policy(knobs: Mapping[str, str]) -> Policy:
    return load_text("").overridden(knobs)


def _drafts(manifest: Manifest) -> list[Draft]:
    drafts, size = [], 0
    for draft in _each_draft(manifest):
        drafts.append(draft)
        size += draft.size or 1
        if size > MAX_MEMBERS:
            raise draft.origin.error(f"takes the file past its limit of {MAX_MEMBERS:,} pods")
    return drafts


def _each_draft(manifest: Manifest) -> Iterator[Draft]:
    taken = ownership.duplicates(manifest, {*_READERS, *_REFERRED_TO})
    for found in manifest.all("podgang"):
        if found not in taken:
            yield pod_gang.read_pod_gang(found, manifest, taken)
    yield from grove.read_cliques([each for each in manifest.all("podclique") if each not in taken], manifest)
    for found in manifest.objects:
        reader = volcano.read_job if volcano.is_job(found) else _READERS.get(found.kind)
        if (
            reader
            and found not in taken
            and not (found.kind == "pod" and ownership.is_bound(found, manifest))
        ):
            yield from reader(found, manifest)


def _bound_members(manifest: Manifest) -> BoundMembers:
    bound = (pod for pod in manifest.all("pod") if ownership.is_bound(pod, manifest))
    members = Counter(
        (gang_label(PodTemplate.at(pod.field, pod, {}))[0].text(""), pod.namespace) for pod in bound
    )
    for name, namespace in members:
        if (group := manifest.find("podgroup", name, namespace)) and not group.spec[
            "minMember"
        ].value.is_read:
            group.field.ignore()
    return dict(members.items())


def _leave_out_the_pool(manifest: Manifest) -> None:
    """Warn of Nodes and bound Pods among the jobs, unless the pool has them already."""
    for node in manifest.all("node"):
        if not manifest.has_node(node.ignored().name):
            node.field.warn("is left out: it is a slot, not a job")
    for pod in (pod for pod in manifest.all("pod") if ownership.is_bound(pod, manifest)):
        if not manifest.bound_pods.has_node(pod.ignored().spec["nodeName"].text()):
            pod.field.warn("is left out: it already has a node. Give the file as slots, where it is a claim")


def _leave_out_the_jobs(manifest: Manifest, pool_kinds: Iterable[str]) -> None:
    duplicates = ownership.duplicates(manifest, {*_READERS, *_REFERRED_TO})
    for found in manifest.objects:
        if found.kind in _CLASSES:
            check_class(found, manifest)
        elif found.kind == "pod" and (found.spec["nodeName"].text("") or ownership.has_ended(found)):
            continue
        elif found.kind in _READERS and found.kind not in pool_kinds and found not in duplicates:
            found.field.warn("has no node, and so takes no resources. It is placed only if given as a job")


def _report(found: Object, manifest: Manifest) -> None:
    is_unused = found not in manifest.referred_to and not found.field.value.is_ignored
    if found.kind in _CLASSES:
        check_class(found, manifest)
    elif found.kind == "podgroup":
        if is_unused:
            found.field.warn(f"{found.name} has no pods in this file, and makes no gang")
    elif found.kind in train_job.RUNTIMES:
        if is_unused:
            found.field.warn(f"{found.name} is named by no TrainJob in this file, and makes no job")
    elif found.kind in _QUOTAS:
        found.field.warn(
            "is not honoured: set quotas in the policy, with GROUP_NAMES and GROUP_QUOTA_<group>"
        )
    elif found.kind in _PLACING_NOTHING:
        return
    elif found.kind not in (*_READERS, *_REFERRED_TO, "node"):
        found.field.warn("is not a kind that we read, and is left out")
    report_unread(found.field)
