"""Policies see what jobs use, and the daemon keeps time."""

import signal
import sys
import time

from tests.daemon.running import processes_in, shell_job, until

NO_PERIODIC_CYCLES = "NEGOTIATOR_INTERVAL = 100000\n"


def test_slot_and_job_ads_show_what_a_job_and_its_children_use(start_daemon):
    daemon = start_daemon()
    busy = f"{sys.executable} -c 'x = bytearray(b\"x\") * (80 << 20)\nwhile True: pass'"
    [job] = daemon.submit(shell_job(f"head -c 3000000 /dev/zero > $TMPDIR/big; setsid {busy}"))
    used = "MemoryUsage >= 80 && ResidentSetSize >= 81920 && CpusUsage > 0 && DiskUsage >= 2900"
    daemon.wait_for(job, f"JobStatus == 2 && RemoteUserCpu > 0 && {used}")
    until(lambda: daemon.client.slots(constraint=f"{used} && LoadAvg >= CondorLoadAvg && CondorLoadAvg > 0"))
    assert daemon.client.slots(constraint="PartitionableSlot")[0]["TotalLoadAvg"] >= 0


def test_what_an_earlier_run_used_does_not_hold_the_next(start_daemon):
    daemon = start_daemon("use POLICY : Hold_If_Memory_Exceeded")
    script = "[ -e ran ] && exit; touch ran; dd if=/dev/zero bs=100M count=1 | sleep 600"
    [job] = daemon.submit(shell_job(script, "RequestMemory = 64"))
    assert daemon.wait_for(job, "JobStatus == 5")["HoldReasonSubCode"] == 102
    daemon.client.release(job)
    assert daemon.client.wait(job)[0]["ExitCode"] == 0


def test_a_runtime_policy_holds_a_job(start_daemon):
    daemon = start_daemon("use POLICY : Hold_If_Runtime_Exceeds(1)\nRANK = KeyboardIdle > 60")
    assert "KeyboardIdle is not measured here" in daemon.log
    [job] = daemon.submit(shell_job("sleep 600"))
    assert "more than 1 seconds" in daemon.client.wait(job, timeout=60)[0]["HoldReason"]


def test_named_system_rules_come_first_and_follow_a_reconfig(start_daemon):
    daemon = start_daemon()
    old, young = daemon.submit(*(shell_job("", f"Requirements = false; Age = {age}") for age in (9, 1)))
    daemon.write_policy(
        "SYSTEM_PERIODIC_REMOVE = true\nSYSTEM_PERIODIC_REMOVE_NAMES = Old\n"
        'SYSTEM_PERIODIC_REMOVE_Old = Age > 5\nSYSTEM_PERIODIC_REMOVE_Old_REASON = strcat("aged ", Age)'
    )
    daemon.client.reconfig()
    assert [job["RemoveReason"] for job in daemon.client.wait(old, young, timeout=60)] == [
        "aged 9",
        "The system macro SYSTEM_PERIODIC_REMOVE expression 'true' evaluated to TRUE",
    ]


def test_a_modified_request_gives_way_where_it_does_not_fit(start_daemon):
    daemon = start_daemon("MODIFY_REQUEST_EXPR_REQUESTMEMORY = quantize(RequestMemory, {3000})")
    jobs = daemon.submit(*[shell_job("sleep 600", "RequestMemory = 1000")] * 2)
    assert [daemon.wait_for(job, "JobStatus == 2")["MemoryProvisioned"] for job in jobs] == [3000, 1000]


def test_the_end_of_a_start_delay_prompts_a_cycle(start_daemon):
    daemon = start_daemon(NO_PERIODIC_CYCLES + "START = (LastHeardFrom - TARGET.QDate >= 3) =!= false")
    [job] = daemon.client.wait(*daemon.submit(shell_job("true")), timeout=60)
    assert job["JobStartDate"] - job["QDate"] >= 3


def test_the_end_of_a_retirement_prompts_a_cycle(start_daemon):
    daemon = start_daemon(
        NO_PERIODIC_CYCLES + "NUM_CPUS = 1\nRANK = TARGET.Sponsor =?= true\nMAXJOBRETIREMENTTIME = 4"
    )
    guest = daemon.wait_for(*daemon.submit(shell_job("sleep 600")), "JobStatus == 2")
    [sponsor] = daemon.client.wait(*daemon.submit(shell_job("true", "Sponsor = true")), timeout=60)
    assert sponsor["JobStartDate"] - guest["JobStartDate"] >= 4


def test_time_without_a_daemon_is_neither_run_time_nor_lost_work(start_daemon):
    daemon = start_daemon("PREEMPT = TARGET.Doomed =?= true && MemoryUsage > 0")
    plain, doomed = daemon.submit(
        shell_job("sleep 600"), shell_job("trap '' TERM; sleep 600", "Doomed = true")
    )
    until(lambda: daemon.client.slots(constraint='Activity == "Vacating"'))
    began = {job: daemon.wait_for(job, "JobStatus == 2")["JobStartDate"] for job in (plain, doomed)}
    daemon.stop(signal.SIGKILL)
    until(lambda: not processes_in(daemon.directory))
    stopped = time.time()
    time.sleep(3)
    daemon.start()
    assert daemon.job(plain)["RemoteWallClockTime"] <= stopped - began[plain] + 1
    assert daemon.client.evictions()[0]["lost_cpu_seconds"] <= stopped - began[doomed] + 1
