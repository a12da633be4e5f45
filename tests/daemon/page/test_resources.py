import pytest

from negotiator.daemon.page.resources import ResourceTotals, SlotSizes
from negotiator.model.snapshot import Snapshot
from tests.advice.scenario import GB, busy_part, node
from tests.cycle.scenario import NOW, claimed, jobs, slot, slots

GPUS_TAKEN = [node("gpu", 30, gpus=0), busy_part("gpu", 2, gpus=4), node("cpu", 64)]


@pytest.mark.parametrize(
    ("pool", "queue", "resource"),
    [
        (GPUS_TAKEN, jobs("ann", 9, RequestGpus=1), "gpus"),
        (GPUS_TAKEN, jobs("ann", 9), None),
        (GPUS_TAKEN, jobs("ann", 9, RequestGpus=5), None),
        ([node("a", 1), busy_part("a", 7, gpus=1)], jobs("ann", 9, cpus=2), "cpus"),
        (
            [node("a", 30, 1), claimed(slot("slot1_1@a", Memory=63 * GB, DynamicSlot=True), "bob")],
            jobs("ann", 2, RequestMemory=8 * GB),
            "memory",
        ),
        ([claimed(slot("slot1@g", Gpus=1), "bob"), *slots(9)], jobs("ann", RequestGpus=1), "gpus"),
        ([], jobs("ann"), None),
    ],
)
def test_the_resource_that_binds_is_the_one_that_waiting_jobs_lack(pool, queue, resource):
    assert SlotSizes(pool).binding(Snapshot(pool, queue, NOW)) == resource


def test_a_partitionable_slot_counts_with_its_dynamic_slots():
    assert SlotSizes(GPUS_TAKEN).total._replace(memory=0) == ResourceTotals(96, 4)
