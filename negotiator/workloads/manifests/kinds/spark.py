"""Reads a SparkApplication: one driver and its executors. A field of the spec wins over `sparkConf`."""

import re
from collections.abc import Iterator
from fractions import Fraction

from attrs import evolve

from negotiator.model.gang.failure import ENDS_GANG
from negotiator.workloads.manifests import restarts
from negotiator.workloads.manifests.drafts import Draft, DraftRole
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.manifest import Manifest, Object
from negotiator.workloads.manifests.membership import labelled_membership, own_membership, policy_attributes
from negotiator.workloads.manifests.overlay import overlaid
from negotiator.workloads.manifests.pods import read_pods, run_attributes, warn_of_volumes
from negotiator.workloads.manifests.quantities import MIB, java_size, quantity
from negotiator.workloads.manifests.resources import Quantities, container_requests, pod_requests
from negotiator.workloads.manifests.template import PodTemplate

_PLACING = re.compile(
    r"spark\.(?:(?:driver|executor)\.resource\..*\.amount"
    r"|kubernetes\..*(?:podTemplateFile|podGroupTemplateFile|featureSteps|persistentVolumeClaim.*claimName))"
)
_MAIN_CONTAINERS = ("spark-kubernetes-driver", "spark-kubernetes-executor")
_DEFAULT_MEMORY = 1024 * MIB
_LEAST_OVERHEAD = 384 * MIB
_JVM_OVERHEAD, _OTHER_OVERHEAD = Fraction(1, 10), Fraction(4, 10)


def read_application(application: Object, manifest: Manifest) -> Iterator[Draft]:
    spec, conf = application.spec, application.spec["sparkConf"]
    if manifest.runs_pods:
        raise application.field.error("cannot be run: only Spark's operator can make its pods' commands")
    driver, executors = (_role(name, application, manifest) for name in ("driver", "executor"))
    instances = _setting(spec, "executor", "instances")
    executors.replicas = instances.number(1)

    def dynamic(name: str) -> Field:
        return _either(
            spec["dynamicAllocation"].ignore()[name], conf.entry(f"spark.dynamicAllocation.{name}")
        )

    if dynamic("enabled").flag():
        least = dynamic("minExecutors").number(0)
        executors.replicas = max(instances.number(0), least, dynamic("initialExecutors").number(0))
        most = dynamic("maxExecutors").number(None, least=executors.replicas)
        executors.bounds = {"MinReplicas": least} | ({} if most is None else {"MaxReplicas": most})
        if (membership := executors.membership) and membership.minimum is None and not membership.is_open:
            driver.minimum, executors.minimum = 1, least
            executors.membership = evolve(membership, minimum=1 + least)
    warn_of_volumes(spec)
    for key in conf.strings():
        if not _PLACING.fullmatch(key):
            conf.entry(key)  # it only tunes Spark, and needs no warning
    yield Draft(application.name, application.namespace, application.field, [driver, executors])


def _role(name: str, application: Object, manifest: Manifest) -> DraftRole:
    spec, options = application.spec, application.spec["batchSchedulerOptions"]
    own = _pod_fields(spec, name)
    labels = {"spark-role": name, "sparkoperator.k8s.io/app-name": application.name}
    template = PodTemplate(application, own, own, labels)
    image = own["image"].text(spec["image"].text(""))
    defaults = policy_attributes(options, manifest) | run_attributes(spec, template)
    defaults |= {"ContainerImage": image} if image else {}
    defaults |= _driver_rule(spec["restartPolicy"].ignore()) if name == "driver" else restarts.replaced()
    pods = read_pods(template, manifest, defaults=defaults, requests=_requests(spec, own, name))
    membership = labelled_membership(template, manifest)
    wants_gang = spec["batchScheduler"].text("") or pods.has_topology or template.is_for_kueue
    if membership is None and (wants_gang or manifest.knobs.manifest_operator_gangs):
        membership = own_membership(template, options["minAvailable"])
    return DraftRole(name, spec[name], 1, pods, membership=membership)


def _driver_rule(policy: Field) -> dict[str, object]:
    """The application ends with its driver. If it is run again, so are its executors."""
    retries = {"Always": restarts.NO_LIMIT, "OnFailure": policy["onFailureRetries"].number(0)}
    return restarts.restarted(retries.get(policy["type"].text("Never"), 0)) | {ENDS_GANG: True}


def _pod_fields(spec: Field, name: str) -> Field:
    """Return a pod's metadata and spec side by side, from `sparkConf`, its `template` and its own fields."""
    own, conf = spec[name], spec["sparkConf"]

    def under(prefix: str) -> dict[str, Field]:
        return {key.removeprefix(prefix): conf.entry(key) for key in conf.strings() if key.startswith(prefix)}

    from_conf = {
        "labels": under(f"spark.kubernetes.{name}.label."),
        "annotations": under(f"spark.kubernetes.{name}.annotation."),
        "nodeSelector": under("spark.kubernetes.node.selector.")
        | under(f"spark.kubernetes.{name}.node.selector."),
    }
    template = own["template"].ignore()
    layers = (template["metadata"], template["spec"], from_conf, {"nodeSelector": spec["nodeSelector"]})
    merged = overlaid(own, *layers, own)
    for read_elsewhere in (
        "cores",
        "coreRequest",
        "memory",
        "memoryOverhead",
        "gpu",
        "instances",
        "ports",
        "template",
    ):
        merged[read_elsewhere].ignore()
    return merged


def _requests(spec: Field, own: Field, name: str) -> Quantities:
    """Return what a pod asks for. Spark overrides a template's resources for its main container."""
    conf, gpu = spec["sparkConf"], spec[name]["gpu"]
    cores = _setting(spec, name, "cores").number(1, least=1)
    request = _either(spec[name]["coreRequest"], conf.entry(f"spark.kubernetes.{name}.request.cores"))
    main = {"cpu": quantity(request) if request else Fraction(cores), "memory": Fraction(_memory(spec, name))}
    if gpu:
        main[gpu["name"].text()] = quantity(gpu["quantity"])
    if vendor := conf.entry(f"spark.{name}.resource.gpu.vendor").text(""):
        if amount := conf.entry(f"spark.{name}.resource.gpu.amount"):
            main.setdefault(f"{vendor}/gpu", quantity(amount))
    elif gpu:
        conf.entry(f"spark.{name}.resource.gpu.amount")
    listed = own["containers"].items()
    spark = next(
        (each for each in listed if each["name"].text("") in _MAIN_CONTAINERS), next(iter(listed), None)
    )
    others = [each for each in (*listed, *own["sidecars"].items()) if each is not spark]
    main = {**(container_requests(spark["resources"]) if spark else {}), **main}
    return pod_requests(own, [main], containers=others)


def _memory(spec: Field, name: str) -> int:
    """Spark asks for the heap and an overhead. An executor adds its memory for PySpark and off the heap."""
    conf, language = spec["sparkConf"], spec["type"].text("Scala").lower()
    heap = java_size(_setting(spec, name, "memory"), _DEFAULT_MEMORY)
    general = _either(spec["memoryOverheadFactor"], conf.entry("spark.kubernetes.memoryOverheadFactor"))
    stated = _either(conf.entry(f"spark.{name}.memoryOverheadFactor"), general)
    factor = quantity(stated) if stated else _OTHER_OVERHEAD if language in ("python", "r") else _JVM_OVERHEAD
    least = java_size(conf.entry(f"spark.{name}.minMemoryOverhead"), _LEAST_OVERHEAD)
    total = heap + java_size(
        _setting(spec, name, "memoryOverhead"), max(int(heap * factor / MIB) * MIB, least)
    )
    if name == "executor" and language == "python":
        total += java_size(conf.entry("spark.executor.pyspark.memory"), 0)
    if name == "executor" and conf.entry("spark.memory.offHeap.enabled").flag():
        total += java_size(conf.entry("spark.memory.offHeap.size"), 0, unit="b") // MIB * MIB
    return total


def _setting(spec: Field, name: str, setting: str) -> Field:
    return _either(spec[name][setting], spec["sparkConf"].entry(f"spark.{name}.{setting}"))


def _either(first: Field, second: Field) -> Field:
    """Like `or`, but both have been looked up, so that the one that loses gets no warning."""
    return first or second
