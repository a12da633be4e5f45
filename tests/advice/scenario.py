"""Words for asking for advice about a pool."""

from classads.ad import ClassAd
from negotiator.advice.admission import assess
from negotiator.advice.why.inquiry import Evidence, Inquiry
from negotiator.advice.why.lookup import explain
from negotiator.model.gang.members import expand
from negotiator.model.snapshot import Snapshot
from policies.loading import load_text
from tests.cycle.scenario import NOW, claimed, pslot, slot

GB = 1024


def node(name, cpus, gigabytes=64, gpus=0, **attributes):
    return pslot(f"slot1@{name}", cpus, Memory=gigabytes * GB, Gpus=gpus, **attributes)


def busy_part(name, cpus, gpus=0, user="bob"):
    return claimed(slot(f"slot1_1@{name}", cpus, Gpus=gpus, DynamicSlot=True), user, "99.0")


def template(name, most, cpus, gigabytes=64, gpus=0, **attributes):
    size = {"Cpus": cpus, "Memory": gigabytes * GB, "Gpus": gpus, "PartitionableSlot": True}
    return ClassAd({"MyType": "SlotTemplate", "Name": name, "MaxCount": most, **size, **attributes})


def admit(slots, ads, policy="", queue=(), **snapshot_fields):
    jobs = [job for ad in ads for job in expand(ad)]
    return assess(jobs, Snapshot(slots, queue, NOW, **snapshot_fields), load_text(policy))


def why(name, slots, ads, policy="", **snapshot_fields):
    inquiry = Inquiry(Snapshot(slots, ads, NOW, **snapshot_fields), load_text(policy), Evidence())
    return explain(inquiry, [name])[0]


def says(lines, words):
    return any(words in line for line in lines)
