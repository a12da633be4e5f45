"""One user cannot spoil the daemon for the rest."""

import resource
import socket
from contextlib import ExitStack

import psutil
import pytest

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.api.address import socket_address
from negotiator.daemon.http.connections import MAX_CONNECTIONS
from tests.daemon.running import NEGOTIATOR, shell_job, until

RUNAWAY = "sum(evalInEachContext(sum(evalInEachContext(sum(evalInEachContext(x + x, L)), L)), L)) < 0"
HELD = ClassAd({"Cmd": "/bin/true", "JobStatus": 5, "L": [{"x": 1}] * 100})


def connect(daemon, cleanup):
    link = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    with socket_address(str(daemon.state)) as address:
        link.connect(address)
    return link


def test_a_runaway_rule_holds_its_job_and_delays_no_other(start_daemon):
    daemon = start_daemon()
    jobs = daemon.submit(*[HELD.updated(ClassAd(f"[ PeriodicRemove = {RUNAWAY} ]"))] * 1000)
    [other] = daemon.submit(HELD.updated({"PeriodicRemove": True}))
    daemon.wait_for(other, "JobStatus == 3")
    assert daemon.job(jobs[-1])["HoldReasonCode"] == 15  # its turn has not come
    assert "PeriodicRemove takes more than" in daemon.wait_for(jobs[0], "HoldReasonCode == 5")["HoldReason"]
    daemon.client.edit(jobs[0], attributes={"PeriodicRemove": False})
    daemon.client.release(jobs[0])
    daemon.wait_for(jobs[0], "JobStatus == 4")


def test_a_runaway_constraint_is_refused(start_daemon):
    daemon = start_daemon()
    daemon.submit(*[HELD] * 1000)
    with pytest.raises(InputError, match="too many steps"):
        daemon.client.jobs(constraint=RUNAWAY)


def test_a_query_stops_when_its_caller_has_gone(start_daemon):
    daemon = start_daemon()
    daemon.submit(*[HELD.updated({"L": [{"x": 1}] * 30})] * 3000)
    process, term = psutil.Process(daemon.process.pid), "sum(evalInEachContext(x,L))"
    query = "GET /v1/jobs?" + "&".join(f"value=v{n}={term}" for n in range(3000)) + " HTTP/1.0\r\n\r\n"
    with ExitStack() as cleanup:  # each evaluation is cheap, and all together would take many minutes
        began = process.cpu_times().user
        connect(daemon, cleanup).sendall(query.encode())
        until(lambda: process.cpu_times().user > began + 1)
    until(lambda: process.cpu_percent(0.5) < 5, 30)


@pytest.mark.parametrize("descriptors", [128, 4096])
def test_idle_connections_are_limited_and_keep_nobody_out(start_daemon, descriptors):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 4096:
        pytest.skip("the limit on descriptors is too low")
    daemon = start_daemon(program=["prlimit", f"--nofile={descriptors}", *NEGOTIATOR])
    with ExitStack() as cleanup:
        for _ in range(MAX_CONNECTIONS + 100):
            connect(daemon, cleanup)
        assert daemon.client.wait(*daemon.submit(shell_job("true")), timeout=60)[0]["ExitCode"] == 0
        assert psutil.Process(daemon.process.pid).num_fds() < min(MAX_CONNECTIONS, descriptors // 2) + 40


def test_a_name_of_both_a_user_and_a_gang_is_refused(start_daemon):
    daemon = start_daemon()
    user, waiting = daemon.client.info()["caller"], "Requirements = false"
    daemon.submit(shell_job("", waiting), shell_job("", f'MyType = "Gang"; Name = "{user}"; {waiting}'))
    daemon.submit(shell_job("", f'MyType = "Gang"; Name = "1"; {waiting}'))
    with pytest.raises(InputError, match=r"ambiguous(.|\n)*its cluster, 2"):
        daemon.client.hold(user)
    assert daemon.client.hold("1", "nobody-at-all")["changed"] == ["1.0"]


def test_control_characters_do_not_reach_the_metrics(start_daemon):
    daemon = start_daemon()
    daemon.submit(shell_job("sleep 600").updated({"AccountingGroup": "a\x1b[2Jb\rc"}))
    until(lambda: 'submitter="a?[2Jb?c@' in daemon.client.metrics())
