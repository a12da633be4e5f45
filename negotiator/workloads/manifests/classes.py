"""Converts priority classes to job priorities, and queues to accounting groups."""

from classads.ad import ClassAd
from classads.scalar import evaluate
from negotiator.workloads.manifests.expressions import identifier
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.manifest import CLASSES, DEFAULT_CLASS, Manifest, Object
from policies.language.values import quoted

_BUILT_IN = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_LEAST = -(2**31)


def priority_attributes(named: Field, manifest: Manifest, resolved: Field | None = None) -> dict[str, object]:
    """Return the attributes of a named class. `resolved` is its value, if a cluster has looked it up."""
    if not named.text(""):
        return {}
    name = named.text()
    value = _value_of(name, manifest)
    if resolved and value is None:
        value = resolved.number(0, _LEAST)
    if value is None:
        named.warn(f"{quoted(name)} has no value: neither this file nor PRIORITY_CLASSES defines the class")
    return {"PriorityClassName": name} | ({} if value is None else _ranked(value))


def default_priority(spec: Field, manifest: Manifest) -> dict[str, object]:
    """Return the priority of a pod that names no class: its own `priority`, or the default class's."""
    if spec["priority"]:
        return _ranked(value) if (value := spec["priority"].number(0, _LEAST)) else {}
    name = _default_class(manifest) or manifest.node_with_classes.string(DEFAULT_CLASS)
    return {"PriorityClassName": name, **_ranked(_value_of(name, manifest) or 0)} if name else {}


def class_attributes(manifest: Manifest) -> dict[str, object]:
    """Return the attributes by which a Node's slot passes its cluster's classes on to later manifests."""
    values = {each.name: _stated_value(each) for each in manifest.all("priorityclass")}
    default = _default_class(manifest)
    return ({CLASSES: values} if values else {}) | ({DEFAULT_CLASS: default} if default else {})


def check_class(priority_class: Object, manifest: Manifest) -> None:
    """Validate a PriorityClass, and warn if the policy does not rank jobs by class."""
    _stated_value(priority_class)
    priority_class.field["globalDefault"].flag()
    check_preemption_policy(priority_class.field["preemptionPolicy"])
    if manifest.knobs.priority_classes is None:
        manifest.source.warn(
            "a class evicts nothing, and orders only one user's jobs, unless the policy has"
            " `use POLICY : PriorityClasses`",
            priority_class.field.value.line,
        )


def check_preemption_policy(field: Field) -> None:
    if field.choice("Never", "PreemptLowerPriority", default="") == "Never":
        field.warn("is not honoured: the pool's policy decides who evicts")


def queue_attributes(named: Field, manifest: Manifest) -> dict[str, object]:
    """Return the attributes that put a job in the accounting group of the named queue."""
    if manifest.context is None or named.text("default") == "default":
        return {}
    group, owner = identifier(named.text()), manifest.context.owner
    return {"AcctGroup": group, "AcctGroupUser": owner, "AccountingGroup": f"{group}.{owner}"}


def _ranked(value: int) -> dict[str, object]:
    return {"PriorityClassValue": value, "JobPrio": value}


def _value_of(name: str, manifest: Manifest) -> int | None:
    expr = manifest.knobs.priority_classes
    listed = evaluate(expr, now=0) if expr else None
    if isinstance(listed, ClassAd) and name in listed:
        return listed.integer(name)
    defined = manifest.find("priorityclass", name) or manifest.find("workloadpriorityclass", name)
    if defined:
        return _stated_value(defined)
    of_cluster = manifest.node_with_classes.get(CLASSES)
    return (
        of_cluster.integer(name, _BUILT_IN.get(name))
        if isinstance(of_cluster, ClassAd)
        else _BUILT_IN.get(name)
    )


def _default_class(manifest: Manifest) -> str | None:
    return next(
        (each.name for each in manifest.all("priorityclass") if each.field["globalDefault"].flag()), None
    )


def _stated_value(priority_class: Object) -> int:
    value = priority_class.field["value"]
    value.text()
    return value.number(0, _LEAST)
