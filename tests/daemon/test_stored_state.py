"""A database of version 1, as a real daemon left it. Every later release must go on from it.

`python -m tests.daemon.test_stored_state FILE.gz` records one of the present version.
"""

import gzip
import sys
import tempfile
from pathlib import Path

from classads.ad import ClassAd
from negotiator.model.jobs import job_id
from tests.daemon.running import Daemon, shell_job, until
from tests.shared import DATA

POLICY = """
NEGOTIATOR_ADMISSION = off
NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true
HISTORY_LIFETIME = 2000000000
EVENT_LIFETIME = 2000000000
"""
SLOT = """
[ Name = "slot1@{}"; Cpus = 1; Memory = 1024; Disk = 10000000; Requirements = true;
  Rank = TARGET.Name =?= "urgent" && MY.Name == "slot1@a"; MaxJobRetirementTime = 2000000000 ]
"""
ON_ANOTHER_MACHINE = """
import platform, socket
socket.gethostname = platform.node = lambda: "head.example.org"
from negotiator.cli.main import main
main()
"""


def write_slots(directory):
    path = directory / "slots.ads"
    path.write_text("".join(map(SLOT.format, "abcd")))
    return path


def record(destination, directory):
    program = [sys.executable, "-c", ON_ANOTHER_MACHINE]
    daemon = Daemon(directory, POLICY, "--slots", write_slots(directory), program=program).start()

    def submit(attributes, state="JobStatus == 2"):
        job, *_ = daemon.submit(shell_job("true", f'Iwd = "/"; {attributes}'))
        return job_id(daemon.wait_for(job, state))

    on_a = 'Requirements = TARGET.Name == "slot1@a"'
    daemon.client.set_user_priority("ann", factor=7, ceiling=3)
    daemon.client.report_end(submit('AccountingGroup = "ann"'), exit_code=3)
    submit(f'AccountingGroup = "guest"; {on_a}')
    submit('MyType = "Gang"; Name = "train"; Roles = { [ Name = "w"; Replicas = 3; MinAvailable = 2 ] }')
    daemon.client.report_end("3.2", exit_code=0)
    submit(f'Name = "urgent"; {on_a}', 'IdleReason == "retirement"')
    submit('JobStatus = 5; Environment = "A=1"; Share = 0.30000000000000004 * 1', "true")
    until(
        lambda: daemon.client.user_priorities(
            constraint='Name == "guest@example.org" && AccumulatedUsage > 0'
        )
    )
    daemon.stop()
    destination.write_bytes(gzip.compress((daemon.state / "state.db").read_bytes(), mtime=0))


def test_a_daemon_goes_on_from_version_1(start_daemon, tmp_path):
    state = tmp_path / "state"
    state.mkdir()
    (state / "state.db").write_bytes(gzip.decompress((DATA / "version-1.db.gz").read_bytes()))
    daemon = start_daemon(POLICY, "--slots", write_slots(tmp_path), state=state)
    client = daemon.client
    daemon.wait_for_cycle()

    queue = {job_id(job): job["JobStatus"] for job in client.jobs()}
    assert queue == {"2.0": 2, "3.0": 2, "3.1": 2, "4.0": 1, "5.0": 5}
    assert (daemon.job("5.0")["Environment"], daemon.job("5.0")["Share"]) == ("A=1", 0.1 + 0.2)
    assert [(job_id(job), job["ExitCode"]) for job in client.history()] == [("3.2", 0), ("1.0", 3)]
    assert [row["job"] for row in client.matches()] == ["1.0", "2.0", "3.0", "3.1", "3.2", "4.0"]
    assert [(row["job"], row["by"], row["outcome"]) for row in client.evictions()] == [
        ("2.0", "4.0", "retiring")
    ]
    assert [(row["gang"], row["phase"]) for row in client.gangs()] == [("train", "Ready")]
    accounts = {ad["Name"]: ad for ad in client.user_priorities()}
    assert (accounts["ann@example.org"]["PriorityFactor"], accounts["ann@example.org"]["Ceiling"]) == (7, 3)
    assert accounts["guest@example.org"]["AccumulatedUsage"] > 0

    client.report_end("2.0", exit_code=0)
    assert daemon.wait_for("4.0", "JobStatus == 2")["RemoteHost"] == "slot1@a"
    assert "3.3" in client.scale("train", 4)
    assert client.submit([ClassAd({"JobStatus": 5})]) == ["6.0"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(sys.argv[1]), Path(scratch))
