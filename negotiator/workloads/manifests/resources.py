"""Kubernetes' resources under the names and units of ads, and what a pod asks of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import reduce
from operator import or_

from classads.nodes import Expr
from negotiator.model.resources import Amount
from negotiator.workloads.manifests.expressions import binary, call, identifier, my, or_else, target
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.quantities import KIB, MIB, quantity

Quantities = Mapping[str, Fraction]
"""Amounts under Kubernetes' names, in cores and bytes."""

GPUS, GPU_RESOURCE = "GPUs", "GPUResource"
STANDARD = {"cpu": "Cpus", "memory": "Memory", "ephemeral-storage": "Disk", "pods": "Pods"}
_UNITS = {"memory": MIB, "ephemeral-storage": KIB}
_IS_NO_NODE = call("isUndefined", target("Pods"))


def attribute_of(resource: str) -> str:
    is_gpu = resource.endswith(("/gpu", "/gpu-count"))
    return GPUS if is_gpu else STANDARD.get(resource) or identifier(resource)


def amount_of(resource: str, quantity: Fraction) -> Amount:
    amount = quantity / _UNITS.get(resource, 1)
    return int(amount) if amount.denominator == 1 else float(amount)


def quantities(field: Field) -> dict[str, Fraction]:
    listed = field.entries()
    for name, entry in listed.items():
        if name not in STANDARD and "/" not in name and not name.startswith(("hugepages-", "attachable-")):
            raise entry.error("is not a resource", "use cpu, memory, ephemeral-storage, or a DOMAIN/NAME")
    return {name: quantity(entry) for name, entry in listed.items()}


def pod_requests(
    spec: Field,
    added: Sequence[Quantities] = (),
    *,
    init: Sequence[Quantities] = (),
    containers: Sequence[Field] | None = None,
) -> Quantities:
    """Return what a pod asks for, with the containers that an operator adds: `added`, and `init` ones.

    Init containers run one by one ahead of the others, each beside the sidecars that have started by then.
    """
    sidecars: Counter[str] = Counter()
    peaks = []
    for container in spec["initContainers"].items():
        peaks.append(sidecars + Counter(container_requests(container["resources"])))
        if container["restartPolicy"].text("") == "Always":
            sidecars = peaks[-1]
    peaks += (sidecars + Counter(each) for each in init)
    own = spec["containers"].items() if containers is None else containers
    running = sum(map(Counter, (*(container_requests(each["resources"]) for each in own), *added)), sidecars)
    needed = {name: Fraction(amount) for name, amount in reduce(or_, peaks, running).items()}
    needed = container_requests(spec["resources"]) | needed | quantities(spec["resources"]["requests"])
    for name, amount in quantities(spec["overhead"]).items():
        needed[name] = needed.get(name, 0) + amount
    return needed


def request_attributes(requests: Quantities) -> dict[str, object]:
    """Return a job's `Request...` attributes.

    Every job must take something of its slot. On a Node a pod takes one of the `Pods`. On another slot, a pod
    that asks for neither CPU nor memory takes one MiB.
    """
    asked = {"cpu": Fraction(0), "memory": Fraction(0), "ephemeral-storage": Fraction(0), **requests}
    return {
        **{f"Request{attribute_of(name)}": amount_of(name, amount) for name, amount in asked.items()},
        **(
            {}
            if asked["cpu"] or asked["memory"]
            else {"RequestMemory": call("ifThenElse", _IS_NO_NODE, 1, 0)}
        ),
        "RequestPods": call("ifThenElse", _IS_NO_NODE, 0, 1),
    }


def resource_conditions(requests: Quantities) -> list[Expr]:
    """Any vendor's GPUs are `GPUs`, but a node that names its vendor serves only pods that ask for it."""
    wanted = [name for name, amount in requests.items() if amount]
    return [
        *(binary(target(name), ">=", my(f"Request{name}")) for name in map(attribute_of, wanted)),
        *(binary(or_else(target(GPU_RESOURCE), n), "is", n) for n in wanted if attribute_of(n) == GPUS),
    ]


def container_requests(resources: Field) -> dict[str, Fraction]:
    """A limit with no request is the request too."""
    limits, requests = quantities(resources["limits"]), quantities(resources["requests"])
    for name, amount in requests.items():
        if amount > limits.get(name, amount):
            raise resources["requests"].entry(name).error("is above its limit")
    return limits | requests
