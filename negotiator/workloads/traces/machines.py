"""Builds the partitionable slot that stands for one machine of a trace."""

from classads.ad import ClassAd
from classads.parser import parse
from negotiator.workloads.defaults import CONDOR_VERSION

_AMPLE_DISK = 2**40  # KB; the logs do not record any


def machine_ad(name: str, cpus: float, memory: float, gpus: float = 0, **labels: str) -> ClassAd:
    resources = {"Cpus": cpus, "Memory": memory, "Disk": _AMPLE_DISK, "GPUs": gpus}
    return ClassAd(
        {
            "MyType": "Machine",
            "Name": f"slot1@{name}",
            "Machine": name,
            "SlotID": 1,
            "PartitionableSlot": True,
            "Arch": "X86_64",
            "OpSys": "LINUX",
            "CondorVersion": CONDOR_VERSION,
            "HasFileTransfer": True,
            **resources,
            **{f"TotalSlot{resource}": amount for resource, amount in resources.items()},
            "SlotWeight": parse("Cpus"),
            "Rank": 0,
            "Requirements": parse(
                "(TARGET.RequestCpus ?: 1) <= Cpus && (TARGET.RequestMemory ?: 0) <= Memory"
                " && (TARGET.RequestGPUs ?: 0) <= GPUs"
            ),
            **{label: text for label, text in labels.items() if text},
        }
    )
