import os

from classads.ad import ClassAd
from negotiator.pools.embedded.host import Host
from negotiator.pools.embedded.numa import Node, cpus_for, detect_nodes
from negotiator.pools.embedded.slots import configure
from policies.loading import load_text

NODES = (Node((0, 1, 2), 3000), Node((3,), 1000))


def test_nodes_are_read_in_order_and_only_for_the_cpus_that_we_may_use(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3})
    for number, cpus, memory in ((2, "0-1,2,8-9", 3000), (3, "", 50), (10, "3-7", 1000)):
        node = tmp_path / f"sys/devices/system/node/node{number}"
        node.mkdir(parents=True)
        (node / "cpulist").write_text(cpus + "\n")
        (node / "meminfo").write_text(f"Node {number} MemTotal:   {memory} kB\n")
    assert detect_nodes(tmp_path) == NODES


def test_a_whole_machine_publishes_its_nodes_and_a_claim_is_bound_to_its_own():
    (slot,) = configure(load_text(""), Host("h", 4, 400, 1000, numa_nodes=NODES)).slots
    assert [(node["Cpus"], node["Memory"]) for node in slot["NumaNodes"]] == [(3, 300), (1, 100)]
    assert cpus_for(slot.updated({"AssignedNumaNode": 1}), NODES) == [3]
    assert cpus_for(slot, NODES) == []
    assert cpus_for(ClassAd("[ AssignedNumaNode = 0; NumaNodes = { [ Cpus = 1 ] } ]"), NODES) == []
