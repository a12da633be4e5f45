"""Logs of every kind, recognised by their content."""

import gzip

import pytest

from classads.errors import InputError
from negotiator.model.gang.members import expand
from negotiator.workloads.traces.reading import read_machines, read_trace
from tests.shared import DATA, SHARED, needs_shared

PODS = """name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,\
creation_time,deletion_time,scheduled_time
a,1500,2048,1,250,T4|A10,LS,Running,100,900,150
b,8000,4096,2,1000,,BE,Pending,200,260,
"""
NODES = "sn,cpu_milli,memory_mib,gpu,model\nn1,32000,1024,2,T4\nn2,500,1024,0,\n"
SWF = """; UnixStartTime: 1000
; MaxProcs: 64
1 10 5 300 4 -1 -1 4 600 2048 1 7 3 -1 -1 -1 -1 -1
2 20 5 -1 4 -1 -1 4 600 -1 5 7 3 -1 -1 -1 -1 -1
3 30 5 900 -1 -1 -1 2 600 -1 1 8 -1 -1 -1 -1 -1 -1
"""
CERIT = "0 1350000000 0 50 16 1 1024 16 86400 4294967296 1 9 1 1 -1 1 1 1 {1,2} q_1d 2:ppn=8:cl_north\n"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "file"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def values(ads, names):
    return [tuple(ad.get(name) for name in names.split()) for ad in ads]


@pytest.mark.parametrize(
    "content",
    [
        PODS,
        gzip.compress(PODS.encode()),
        PODS.replace("\n", "\r\n").encode("utf-16"),
        "Pods of March\n\n" + PODS.replace(",", ";") + ";;;\nTotal;9500\n",
        "```csv\n" + PODS.replace("_", " ").replace("cpu milli", '"Cpu Milli"') + "```\n",
        PODS.replace("cpu_milli", "CPU_Milli").replace(",", ", "),
    ],
)
def test_openb_pods(saved, content):
    assert values(read_trace(saved(content)).ads, "Owner QDate SimulatedRuntime RequestCpus RequestGpus") == [
        ("LS", 100, 750, 1.5, 0.25),
        ("BE", 200, 60, 8, 2),
    ]


def test_openb_nodes(saved):
    assert values(read_machines(saved(NODES)), "Name Cpus GPUs GpuModel") == [
        ("slot1@n1", 32, 2, "T4"),
        ("slot1@n2", 0.5, 0, None),
    ]


def test_the_standard_workload_format(saved):
    trace = read_trace(saved(SWF))
    assert values(trace.ads, "Owner VO QDate RequestCpus RequestMemory AllowedExecuteDuration") == [
        ("user7", "group3", 1010, 4, 8, 600),
        ("user8", None, 1030, 2, 0, 900),
    ]
    assert trace.cpus == 64
    assert "left out 1 job " in trace.warnings[0]


def test_a_cerit_job_on_several_nodes_is_a_gang(saved):
    members = expand(read_trace(saved(CERIT)).ads[0])
    assert (
        values(members, "QDate RequestCpus RequestMemory WantedCluster")
        == [(1350000000, 8, 2048, "north")] * 2
    )


def test_a_list_of_clusters(saved):
    machines = read_machines(saved("0\tnorth\t2\t8\t1\t4194304\n"))
    assert values(machines, "Machine Cpus Memory") == [("north1", 8, 4096), ("north2", 8, 4096)]


def test_a_history_gives_the_run_that_finished(saved):
    history = "JobStatus = 4\nRemoteWallClockTime = 900.0\nCommittedTime = 200\n\nJobStatus = 3\n"
    trace = read_trace(saved(history))
    assert values(trace.ads, "SimulatedRuntime") == [(200,)]
    assert "left out 1 job " in trace.warnings[0]


def test_a_recorded_history():
    assert 2 in [
        ad["SimulatedRuntime"] for ad in read_trace(DATA / "tool-output/condor_history-long.txt.gz").ads
    ]


def test_a_history_as_a_table(saved):
    table = "Owner QDate RequestCpus RemoteWallClockTime\n007   10    undefined   60.0\n"
    assert values(read_trace(saved(table)).ads, "Owner RequestCpus SimulatedRuntime") == [("007", None, 60)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PODS.replace("8000", "many"), "file:3.*cpu_milli is 'many'"),
        (PODS.replace("8000", "nan"), "file:3.*cpu_milli is 'nan'"),
        (PODS.replace("8000", "-1"), "file:3.*cpu_milli is -1"),
        (PODS + "c,1,1\n", "file:4.*3 cells"),
        (SWF + "4 40 5\n", "file:6.*3 fields"),
        (NODES, "machines, not jobs"),
        ("name,cpu_milli,memory_mib\np,1,1\n", "file:1.*columns: creation_time, deletion_time"),
        ("Owner QDate\nann 5\n", "columns: remotewallclocktime"),
        ("QDate = 5\n", "how long its job runs"),
    ],
)
def test_a_fault_is_named_with_its_line(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_trace(saved(content))


def test_too_many_machines_are_refused(saved):
    with pytest.raises(InputError, match="more than 100,000"):
        read_machines(saved("0 north 999999999 8 1 4194304\n"))


@needs_shared
@pytest.mark.parametrize(
    ("read", "name", "count"),
    [
        (read_machines, "openb_node_list_all_node.csv.gz", 1523),
        (read_machines, "cerit-2013.machines", 68),
        (lambda path: read_trace(path).ads, "openb_pod_list_default.csv.gz", 8152),
        (lambda path: read_trace(path).ads, "cerit-2013.swf.gz", 11000),
        (lambda path: read_trace(path).ads, "hpc2n-2002.swf.gz", 3170),
    ],
)
def test_real_logs_are_read_whole(read, name, count):
    assert len(read(SHARED / "real/traces" / name)) == count


def test_a_point_that_may_stand_between_thousands_is_not_guessed_at(saved):
    with pytest.raises(InputError, match=r":2: cpu_milli is '32\.000', which is ambiguous"):
        read_machines(saved(NODES.replace("32000", "32.000")))
