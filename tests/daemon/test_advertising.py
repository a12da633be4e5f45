"""Slots that other programs offer, and whose jobs they run."""

import pytest

from classads.ad import ClassAd
from negotiator.api.errors import DaemonError
from tests.daemon.running import shell_job, until

NO_OWN_SLOTS = "START = false\n"
SLOT = ClassAd(
    """[ Name = "slot1@far"; Machine = "far"; State = "Unclaimed"; Cpus = 1; Memory = 2048; Disk = 10000000;
         Requirements = true; Rank = TARGET.VO =?= "cms"; MachineMaxVacateTime = 600 ]"""
)


def orders(client):
    return {f"{job['ClusterId']}.{job['ProcId']}": job["Assignment"] for job in client.assignments("far")}


def test_an_advertiser_takes_matches_and_evictions_and_reports_ends(start_daemon):
    daemon = start_daemon(NO_OWN_SLOTS)
    client = daemon.client
    client.advertise([SLOT])
    [guest] = daemon.submit(shell_job("touch ran"))
    until(lambda: orders(client) == {guest: "run"})
    assert client.assignments("elsewhere") == []

    [sponsor] = daemon.submit(shell_job("touch ran", 'VO = "cms"'))
    until(lambda: orders(client) == {guest: "terminate"})
    daemon.stop()
    daemon.start()
    assert orders(client) == {guest: "terminate"}
    client.report_end(guest, signal=15)
    assert orders(client) == {sponsor: "run"}
    with pytest.raises(DaemonError, match="not assigned"):
        client.report_end(guest, exit_code=0)
    client.report_end(sponsor, slot="slot1@far", exit_code=7)

    assert daemon.job(sponsor)["ExitCode"] == 7
    assert [row["outcome"] for row in client.evictions()] == ["evicted"]
    until(lambda: orders(client) == {guest: "run"})
    client.withdraw("slot1@far")
    assert daemon.job(guest)["JobStatus"] == 1
    assert not (daemon.directory / "ran").exists()


def test_a_slot_that_is_not_heard_from_expires_and_its_job_is_requeued(start_daemon):
    daemon = start_daemon(NO_OWN_SLOTS + "CLASSAD_LIFETIME = 2")
    [job] = daemon.submit(shell_job("true"))
    until(lambda: daemon.client.advertise([SLOT]) or orders(daemon.client))
    daemon.wait_for(job, "JobStatus == 1 && NumVacates > 0")
    assert daemon.client.slots("far") == []


def test_the_slots_of_a_file_replace_this_machine_and_follow_a_reconfig(start_daemon, tmp_path):
    file = tmp_path / "slots.ads"
    file.write_text(str(SLOT))
    daemon = start_daemon("", "--slots", file)
    [job] = daemon.submit(shell_job("true"))
    daemon.wait_for(job, 'RemoteHost == "slot1@far"')
    [heard] = [slot["LastHeardFrom"] for slot in daemon.client.slots()]
    until(lambda: daemon.client.slots(constraint=f"LastHeardFrom > {heard}"))
    assert daemon.job(job)["NumJobStarts"] == 1

    file.write_text(str(SLOT.updated({"Name": "slot2@far"})))
    daemon.client.reconfig()
    daemon.wait_for(job, 'RemoteHost == "slot2@far"')
