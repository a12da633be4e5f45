import os
import shutil
import signal
from pathlib import Path

from tests.daemon.running import until

EXAMPLE = Path(__file__).parents[2] / "examples" / "gang-life"


def test_a_gang_starts_in_order_replaces_a_worker_scales_and_finishes(cli, start_daemon, tmp_path):
    daemon = cli.use(start_daemon())
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    log = tmp_path / "train.log"
    log.touch()

    def diary():
        return [line.split() for line in log.read_text().splitlines()]

    def processes(member):
        return [int(words[4].rstrip(",")) for words in diary() if words[:2] == [member, "starts"]]

    def is_ready_with(members):
        return [(row["phase"], row["ready_replicas"]) for row in daemon.client.gangs()] == [
            ("Ready", members)
        ]

    assert cli("submit train.ad").status == 0
    until(lambda: processes("worker-0") and processes("worker-1") and is_ready_with(4))
    assert [" ".join(words[:2]) for words in diary()[:4]] == [
        *("ps-0 starts", "ps-0 has", "coordinator-0 starts", "coordinator-0 listens")
    ]
    peers = [peer.partition("@")[0] for peer in diary()[3][3].split(",")]
    assert peers == ["ps-0", "coordinator-0", "worker-0", "worker-1"]

    os.kill(processes("worker-1")[0], signal.SIGKILL)
    until(lambda: len(processes("worker-1")) == 2 and is_ready_with(4))

    assert cli("scale train worker 4").out == "Gang train now has 6 member(s).\n"
    until(lambda: processes("worker-2") and processes("worker-3") and is_ready_with(6))
    assert cli("gangs").rows[-1][:6] == ["worker", "Ready", "4/4", "0", "2", "4"]
    refused = cli("scale train 5")
    assert (refused.status, "MaxReplicas = 4" in refused.err) == (2, True)

    assert cli("scale train 3").status == 0
    until(lambda: daemon.client.history() and is_ready_with(5))
    assert not Path(f"/proc/{processes('worker-3')[0]}").exists()

    (tmp_path / "converged").touch()
    until(lambda: not daemon.client.gangs())
    assert sorted(cli("history -af ProcId GangRole GangIndex NumJobStarts Outcome").rows) == [
        ["0", "ps", "0", "1", "completed"],
        ["1", "coordinator", "0", "1", "completed"],
        ["2", "worker", "0", "1", "completed"],
        ["3", "worker", "1", "2", "completed"],
        ["4", "worker", "2", "1", "completed"],
        ["5", "worker", "3", "1", "retired"],
    ]
