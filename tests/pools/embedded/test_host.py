import os

import pytest

from negotiator.pools.embedded.host import detect

MB = 1024 * 1024


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/outer/inner",
            "sys/fs/cgroup/outer/cpu.max": "150000 100000",
            "sys/fs/cgroup/outer/memory.max": 100 * MB,
            "sys/fs/cgroup/outer/inner/cpu.max": "max 100000",
            "sys/fs/cgroup/outer/inner/memory.max": "max",
        },
        {
            "proc/self/cgroup": "4:memory:/box\n3:cpu,cpuacct:/box",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": -1,
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": 100000,
            "sys/fs/cgroup/cpu,cpuacct/box/cpu.cfs_quota_us": 50000,
            "sys/fs/cgroup/cpu,cpuacct/box/cpu.cfs_period_us": 100000,
            "sys/fs/cgroup/memory/box/memory.limit_in_bytes": 100 * MB,
        },
    ],
    ids=["version 2", "version 1"],
)
def test_the_tightest_control_group_binds(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    host = detect(root=tmp_path)
    assert (host.cpus, host.memory) == (1, 100)


def test_without_control_groups_the_cpus_are_those_this_process_may_use(tmp_path):
    allowed = os.sched_getaffinity(0)
    assert detect(root=tmp_path).cpus == len(allowed)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert detect(root=tmp_path).cpus == 1
    finally:
        os.sched_setaffinity(0, allowed)
