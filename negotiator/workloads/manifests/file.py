"""Read a manifest: each object by the reader of its kind, then pods into gangs, then ads."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from classads.errors import InputError
from negotiator.model.gang.ad import MAX_MEMBERS
from negotiator.workloads.manifests.ads import ads_of
from negotiator.workloads.manifests.classes import check_class
from negotiator.workloads.manifests.drafts import Draft
from negotiator.workloads.manifests.grouping import grouped
from negotiator.workloads.manifests.kinds import core, grove, kubeflow, nodes, pod_gang, spark, volcano
from negotiator.workloads.manifests.manifest import Manifest, Object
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
}
# These are read together with the objects that name them.
_REFERRED_TO = ("podgang", "podclique", "podcliquescalinggroup", "clustertopology", "clustertopologybinding")
_PLACING_NOTHING = (
    *("namespace", "configmap", "secret", "service", "serviceaccount", "ingress", "networkpolicy"),
    *("role", "rolebinding", "clusterrole", "clusterrolebinding", "customresourcedefinition"),
)
_QUOTAS = ("queue", "clusterqueue", "localqueue", "resourcequota", "elasticquota")


def read_workloads(text: str, file: str, context: SubmitContext, *, with_slots: bool) -> Workload:
    """The jobs and gangs of a manifest, a cluster for each, and after them perhaps the slots of its Nodes."""
    manifest = Manifest(text, file, _policy(context.knobs), context)
    drafts = [draft for draft in grouped(_drafts(manifest)) if draft.size]
    ads = [
        ad
        for cluster, draft in enumerate(drafts, context.first_cluster)
        for ad in ads_of(draft, context.owner, cluster)
    ]
    if drafts and context.check_files and not context.run_on_host:
        manifest.source.warn(
            "no container is run: these jobs are for advertised slots, and are held on the daemon's own."
            " --run-on-host runs their commands there",
            drafts[0].origin.value.line,
        )
    if with_slots:
        ads += nodes.read_nodes(manifest)
    for found in manifest.objects:
        if found.kind == "node" and not with_slots:
            found.field.warn("is left out: it is a slot, not a job")
        _report(found, manifest)
    return Workload(tuple(ads), tuple(manifest.source.warnings()))


def read_nodes(text: str, file: str, knobs: Mapping[str, str]) -> Workload:
    manifest = Manifest(text, file, _policy(knobs))
    slots = nodes.read_nodes(manifest)
    if not slots:
        raise InputError(
            "the manifest has no Node", file=file, fix="give its workloads as jobs, not as slots"
        )
    for found in manifest.objects:
        if found.kind == "node":
            report_unread(found.field)
        elif found.kind in _READERS:
            found.field.warn("is left out, and takes no room: only Nodes are slots")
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
    taken = {found for found in manifest.objects if _is_made_by_another(found, manifest)}
    for found in manifest.all("podgang"):
        if found not in taken:
            yield pod_gang.read_pod_gang(found, manifest, taken)
    yield from grove.read_cliques([each for each in manifest.all("podclique") if each not in taken], manifest)
    for found in manifest.objects:
        reader = volcano.read_job if volcano.is_job(found) else _READERS.get(found.kind)
        if reader and found not in taken:
            yield from reader(found, manifest)


def _is_made_by_another(found: Object, manifest: Manifest) -> bool:
    """A dump of a cluster has a Deployment, its ReplicaSet and their Pods, which are all the same work."""
    for owner in found.metadata["ownerReferences"].ignore().items():
        kind = owner["kind"].text("").lower()
        if kind in (*_READERS, *_REFERRED_TO) and manifest.find(
            kind, owner["name"].text(""), found.namespace
        ):
            found.field.ignore()
            return True
    return False


def _report(found: Object, manifest: Manifest) -> None:
    if found.kind in ("priorityclass", "workloadpriorityclass"):
        check_class(found, manifest)
    elif found.kind == "podgroup":
        if found not in manifest.referred_to and not found.field.value.is_ignored:
            found.field.warn(f"{found.name} has no pods in this file, and makes no gang")
    elif found.kind in _QUOTAS:
        found.field.warn(
            "is not honoured: set quotas in the policy, with GROUP_NAMES and GROUP_QUOTA_<group>"
        )
    elif found.kind in _PLACING_NOTHING:
        return
    elif found.kind not in (*_READERS, *_REFERRED_TO, "node"):
        found.field.warn("is not a kind that we read, and is left out")
    report_unread(found.field)
