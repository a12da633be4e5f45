"""Builds the ads of this machine's slots from the policy and the hardware."""

import logging
import math
from collections.abc import Iterator, Sequence
from itertools import count, islice

from attrs import evolve

from classads.ad import ClassAd
from classads.nodes import reference
from classads.parser import parse
from negotiator.pools.embedded import numa
from negotiator.pools.embedded.host import Host, detect
from negotiator.pools.startd.devices import properties_name
from negotiator.pools.startd.events import Configured, StartdSettings
from negotiator.pools.startd.match_check import MODIFIED_REQUEST
from negotiator.workloads.defaults import CONDOR_VERSION
from negotiator.workloads.slot_ads import rule_attributes, within_limits
from policies.policy import Policy
from policies.startd import Machine, SlotDefinition, divide

_JOB_ATTRIBUTES = (
    "ImageSize",
    "ExecutableSize",
    "JobUniverse",
    "NiceUser",
    "DiskUsage",
    "AllowedExecuteDuration",
)
_MOST_NAMED = 1024

_log = logging.getLogger(__name__)


def configure(policy: Policy, host: Host | None = None) -> Configured:
    """The event that gives the claim machine these slots. Raises InputError for a fault in their knobs."""
    host = host or detect()
    gpus = [gpu.string("Id", "") for gpu in host.gpus]
    machine = divide(policy, cpus=host.cpus, memory=host.memory, disk=host.disk, gpus=gpus)
    for warning in machine.warnings:
        _log.warning("%s", warning)
    shared = ClassAd(_machine_attributes(policy, host, machine))
    if len(host.numa_nodes) > 1 and len(machine.slots) == 1:
        shared = shared.updated({"NumaNodes": numa.shares(host.numa_nodes, machine.slots[0].resources)})
    settings = StartdSettings(
        classad_lifetime=int(policy.classad_lifetime),
        polling_interval=math.ceil(machine.polling_interval),
        match_timeout=machine.match_timeout,
        killing_timeout=machine.killing_timeout,
        job_attrs=(*_JOB_ATTRIBUTES, *machine.job_attributes),
    )
    return Configured(
        tuple(_slot_ad(shared, host, slot) for slot in _with_gpu_names(machine.slots)), settings
    )


def _with_gpu_names(slots: Sequence[SlotDefinition]) -> Iterator[SlotDefinition]:
    """Name the GPUs `CUDA0`, `CUDA1` and so on where the policy gives only their number."""
    names = (f"CUDA{index}" for index in count())
    for slot in slots:
        counted = {
            name: tuple(islice(names, int(amount)))
            for name, amount in slot.resources.items()
            if name.lower() == "gpus" and name not in slot.devices and 0 < amount <= _MOST_NAMED
        }
        yield evolve(slot, devices={**slot.devices, **counted})


def _machine_attributes(policy: Policy, host: Host, machine: Machine) -> dict[str, object]:
    return {
        "MyType": "Machine",
        "TargetType": "Job",
        "Machine": host.name,
        "Arch": host.arch,
        "OpSys": host.opsys,
        "CondorVersion": CONDOR_VERSION,
        "FileSystemDomain": policy.lookup("FILESYSTEM_DOMAIN", "STARTD") or host.name,
        "UidDomain": policy.lookup("UID_DOMAIN", "STARTD") or host.name,
        "HasFileTransfer": True,
        "HasSelfCheckpointTransfers": True,
        "DetectedCpus": host.cpus,
        "DetectedMemory": host.memory,
        "TotalSlots": len(machine.slots),
        "MachineResources": " ".join(machine.totals),
        **{f"Total{name}": amount for name, amount in machine.totals.items()},
        **{f"{MODIFIED_REQUEST}{name}": expr for name, expr in machine.modified_requests.items()},
    }


def _slot_ad(shared: ClassAd, host: Host, slot: SlotDefinition) -> ClassAd:
    attributes: dict[str, object] = {
        "Name": f"slot{slot.slot_id}@{host.name}",
        "SlotID": slot.slot_id,
        "SlotTypeID": slot.type_id,
        "SlotType": "Partitionable" if slot.partitionable else "Static",
        **slot.resources,
        **{f"TotalSlot{name}": amount for name, amount in slot.resources.items()},
        **rule_attributes(slot.rules),
        "WithinResourceLimits": within_limits(slot.resources),
        "Requirements": parse("Start && WithinResourceLimits"),
    }
    if slot.partitionable:
        attributes["PartitionableSlot"] = True
    for resource, devices in slot.devices.items():
        attributes[f"Assigned{resource}"] = ",".join(devices)
        attributes[f"Available{resource}"] = [reference(properties_name(resource, name)) for name in devices]
        shared = shared.updated(_device_properties(resource, devices, host))
    return shared.updated(slot.attributes).updated(attributes)


def _device_properties(resource: str, devices: Sequence[str], host: Host) -> dict[str, object]:
    """An ad for each device, and attributes such as `GPUs_Capability` for what all of them have in common."""
    detected = {gpu.string("Id"): gpu for gpu in host.gpus} if resource.lower() == "gpus" else {}
    ads = {name: detected.get(name) or ClassAd({"Id": name}) for name in devices}
    attributes: dict[str, object] = {properties_name(resource, name): ad for name, ad in ads.items()}
    for name, value in detected.get(devices[0], {}).items() if devices else ():
        if name not in ("Id", "DeviceUuid") and all(ad.get(name) == value for ad in ads.values()):
            attributes[f"{resource}_{name}"] = attributes[f"CUDA{name}"] = value
    return attributes
