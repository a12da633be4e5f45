"""Decides which objects stand for work, when a cluster's dump has both controllers and their pods."""

from collections.abc import Container

from negotiator.workloads.manifests.manifest import Manifest, Object


def has_ended(pod: Object) -> bool:
    return pod.field["status"].ignore()["phase"].text("") in ("Succeeded", "Failed")


def is_live(pod: Object) -> bool:
    """Whether a pod was read from a cluster, rather than written to be submitted."""
    return bool(pod.field["status"].ignore()["phase"])


def is_bound(pod: Object, manifest: Manifest) -> bool:
    """Whether a pod already has its node. One that a user wrote with a `nodeName` is still to be placed."""
    node = pod.spec["nodeName"].text("")
    return bool(node and not has_ended(pod) and (is_live(pod) or manifest.find("node", node)))


def duplicates(manifest: Manifest, readable: Container[str]) -> set[Object]:
    """Return the objects whose work another object in the file describes.

    A Deployment, its ReplicaSet and their Pods are the same work. The outermost counts, unless some of the
    pods are bound: then the pods count, so that only those that wait become jobs.
    """
    outermost = {each: _outermost(each, manifest, readable) for each in manifest.objects}
    started = {outermost[pod] for pod in manifest.all("pod") if is_bound(pod, manifest)}
    found = {
        each
        for each, owner in outermost.items()
        if (each.kind != "pod" if owner in started else owner is not each)
    }
    for each in found:
        each.field.ignore()
    return found


def _outermost(found: Object, manifest: Manifest, readable: Container[str]) -> Object:
    lineage = [found]
    for each in lineage:
        for reference in each.metadata["ownerReferences"].ignore().items():
            kind = reference["kind"].text("").lower()
            owner = kind in readable and manifest.find(kind, reference["name"].text(""), each.namespace)
            if owner and owner not in lineage:
                lineage.append(owner)
                break
    return lineage[-1]
