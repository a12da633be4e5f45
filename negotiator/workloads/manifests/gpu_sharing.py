"""KAI's annotations by which a pod asks for a part of a GPU."""

from fractions import Fraction

from classads.ad import ClassAd
from classads.nodes import Expr, literal
from classads.scalar import evaluate
from negotiator.workloads.manifests.drafts import Pods
from negotiator.workloads.manifests.expressions import all_of, binary, call, my, or_else, target
from negotiator.workloads.manifests.quantities import quantity
from negotiator.workloads.manifests.resources import resource_conditions
from negotiator.workloads.manifests.selectors import node_label
from negotiator.workloads.manifests.template import PodTemplate

NVIDIA_GPU = "nvidia.com/gpu"
RESERVATION_NAMESPACE = "kai-resource-reservation"
"""KAI's pods in this namespace each hold a GPU for the pods that share it."""

_MEMORY_LABEL = node_label("nvidia.com/gpu.memory")
_DEVICE_MEMORY = or_else(
    call("ifThenElse", call("isString", _MEMORY_LABEL), call("real", _MEMORY_LABEL), None),
    target("GPUs_GlobalMemoryMb"),
)
_BY_SUM = "is counted against the sum of a node's GPUs, so parts may fit there that fit no one device"


def with_share(pods: Pods, template: PodTemplate) -> Pods:
    """Return the pods with the `RequestGPUs` that their annotations ask for, if any."""
    share, devices = _share(template, warns=True)
    if share is None:
        return pods
    has_devices = binary(or_else(target("TotalGPUs"), target("GPUs")), ">=", devices)
    fits = [*resource_conditions({NVIDIA_GPU: Fraction(1)}), binary(my("RequestGPUs"), "<=", devices)]
    return pods.having({"RequestGPUs": share}).requiring(all_of([*fits, *[has_devices] * (devices > 1)]))


def share_on(node: ClassAd, template: PodTemplate) -> Fraction:
    """Return the GPUs that a bound pod's annotations take of its node."""
    share, _ = _share(template, warns=False)
    value = 0 if share is None else evaluate(share, None, node, 0)
    return Fraction(str(value)) if isinstance(value, int | float) else Fraction(0)


def _share(template: PodTemplate, *, warns: bool) -> tuple[Expr | None, int]:
    """Return the GPUs asked for in all, and the number of devices."""
    fraction = template.tag("gpu-fraction")
    stated = fraction or template.tag("gpu-memory")
    if not stated:
        return None, 0
    template.tag("gpu-fraction-container-name")
    devices, amount = template.tag("gpu-fraction-num-devices").number(1, least=1), quantity(stated)
    if not amount or (fraction and amount > 1):
        raise stated.error("is out of range", "write a gpu-fraction up to 1, or a gpu-memory in MiB")
    if warns and not (fraction and amount.numerator == 1 == devices):
        stated.warn(_BY_SUM if fraction else f"{_BY_SUM}; a GPU whose memory is not stated is taken whole")
    if fraction:
        return literal(float(amount * devices)), devices
    return or_else(binary(float(amount * devices), "/", _DEVICE_MEMORY), devices), devices
