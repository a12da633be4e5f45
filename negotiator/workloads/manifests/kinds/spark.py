"""A SparkApplication: one driver and its executors."""

import re
from collections.abc import Iterator
from fractions import Fraction

from attrs import evolve

from negotiator.workloads.manifests.drafts import Draft, DraftRole
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.manifest import Manifest, Object
from negotiator.workloads.manifests.membership import (
    is_queued_whole,
    labelled_membership,
    own_membership,
    policy_attributes,
)
from negotiator.workloads.manifests.pods import PodTemplate, read_pods
from negotiator.workloads.manifests.quantities import MIB, java_size, quantity
from negotiator.workloads.manifests.resources import Quantities
from negotiator.workloads.manifests.selectors import selecting

_PLACING = re.compile(r"cores|[mM]emory|offHeap|instances|resource|selector|dynamicAllocation|podTemplate")
_DEFAULT_MEMORY = 1024 * MIB
_LEAST_OVERHEAD = 384 * MIB
_JVM_OVERHEAD, _OTHER_OVERHEAD = Fraction(1, 10), Fraction(4, 10)


def read_application(application: Object, manifest: Manifest) -> Iterator[Draft]:
    spec = application.spec
    driver, executors = (_role(name, application, manifest) for name in ("driver", "executor"))
    executors.replicas = _setting(spec, "executor", "instances").number(1)
    dynamic = spec["dynamicAllocation"].ignore()
    if dynamic["enabled"].flag():
        least = dynamic["minExecutors"].number(0)
        stated = _setting(spec, "executor", "instances").number(0)
        executors.replicas = max(stated, least, dynamic["initialExecutors"].number(0))
        most = dynamic["maxExecutors"].number(None, least=executors.replicas)
        executors.bounds = {"MinReplicas": least} | ({} if most is None else {"MaxReplicas": most})
        if (membership := executors.membership) and membership.minimum is None and not membership.is_open:
            driver.minimum, executors.minimum = 1, least
            executors.membership = evolve(membership, minimum=1 + least)
    _pass_over_tuning(spec["sparkConf"])
    yield Draft(application.name, application.namespace, application.field, [driver, executors])


def _role(name: str, application: Object, manifest: Manifest) -> DraftRole:
    """The fields of a pod's metadata and of its spec stand side by side in `driver` and `executor`."""
    spec = application.spec
    own, options = spec[name], spec["batchSchedulerOptions"]
    template = PodTemplate(
        application, own, own, {"spark-role": name, "sparkoperator.k8s.io/app-name": application.name}
    )
    image = own["image"].text(spec["image"].text(""))
    defaults = policy_attributes(options, manifest) | ({"ContainerImage": image} if image else {})
    pods = read_pods(template, manifest, defaults=defaults, requests=_requests(spec, name))
    pods = pods.requiring(selecting(spec["nodeSelector"]))
    membership = labelled_membership(template, manifest)
    wants_gang = spec["batchScheduler"].text("") or pods.constraints or is_queued_whole(template)
    if membership is None and (wants_gang or manifest.knobs.manifest_operator_gangs):
        membership = own_membership(template, options["minAvailable"])
    return DraftRole(name, own, 1, pods, membership=membership)


def _requests(spec: Field, name: str) -> Quantities:
    """Spark asks for the heap and an overhead, which is greater for Python and R."""
    cores = _setting(spec, name, "cores").number(1, least=1)
    heap = java_size(_setting(spec, name, "memory"), _DEFAULT_MEMORY)
    is_jvm = spec["type"].text("Scala").lower() not in ("python", "r")
    stated = spec["memoryOverheadFactor"]
    factor = quantity(stated) if stated else _JVM_OVERHEAD if is_jvm else _OTHER_OVERHEAD
    usual = max(int(heap * factor / MIB) * MIB, _LEAST_OVERHEAD)
    core_request, gpu = spec[name]["coreRequest"], spec[name]["gpu"]
    return {
        "cpu": quantity(core_request) if core_request else Fraction(cores),
        "memory": Fraction(heap + java_size(_setting(spec, name, "memoryOverhead"), usual)),
        **({gpu["name"].text(): quantity(gpu["quantity"])} if gpu else {}),
    }


def _setting(spec: Field, name: str, setting: str) -> Field:
    in_conf = spec["sparkConf"].entry(f"spark.{name}.{setting}")
    return spec[name][setting] or in_conf


def _pass_over_tuning(conf: Field) -> None:
    """Most of `sparkConf` tunes Spark. The rest is left unread, and so is reported."""
    for key in conf.strings():
        if not _PLACING.search(key):
            conf.entry(key)
