"""Who may do what, with real uids, and over TCP."""

import json
import multiprocessing
import os
import pwd
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import pytest

from classads.ad import ClassAd
from negotiator.api.errors import DaemonError
from negotiator.api.messages import MAX_BODY_BYTES
from tests.daemon.running import shell_job

SECRET = 'Environment = "TOKEN=hunter2"; JobStatus = 5'
SECRET_GANG = f'MyType = "Gang"; Name = "g"; Roles = {{ [ Name = "a"; {SECRET} ] }}'


@pytest.fixture
def open_directory():
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o1777)
        yield Path(directory)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root to be somebody else")
def test_a_user_controls_only_their_own_jobs_and_nothing_else(start_daemon, open_directory):
    daemon = start_daemon(state=open_directory / "state")
    client, nobody = daemon.client, pwd.getpwnam("nobody").pw_uid
    roots = daemon.submit(shell_job("true", SECRET), shell_job("true", SECRET_GANG))
    who = shell_job("id -u", f'Out = "who"; Iwd = "{open_directory}"; Owner = "root"; Environment = "A=1"')

    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), os.setuid, (nobody,)) as other:

        def as_nobody(method, *arguments, **options):
            return other.submit(method, *arguments, **options).result()

        [own] = as_nobody(client.submit, [who])
        assert daemon.wait_for(own, "JobStatus == 4")["Owner"] == "nobody"
        assert (open_directory / "who").read_text() == f"{nobody}\n"
        assert as_nobody(client.history, own)[0]["Environment"] == "A=1"

        assert "hunter2" in str(client.jobs()) and "hunter2" not in str(as_nobody(client.jobs))
        assert as_nobody(client.jobs, constraint='regexp("hunter", Environment)') == []
        for change in (client.remove, client.release):
            assert "permission denied" in as_nobody(change, roots[0])["refused"][roots[0]]
        assert as_nobody(client.remove, constraint="true")["changed"] == []
        for method, *arguments in (
            (client.advertise, [ClassAd({"Name": "slot1@mine"})]),
            (client.withdraw, "slot1@mine"),
            (client.assignments,),
            (client.report_end, roots[0]),
            (client.set_user_priority, "nobody"),
            (client.reset_usage,),
            (client.delete_user, "root"),
            (client.reconfig,),
        ):
            with pytest.raises(DaemonError, match="permission denied"):
                as_nobody(method, *arguments)
        with pytest.raises(PermissionError):
            as_nobody((daemon.state / "state.db").read_bytes)
    assert [job["JobStatus"] for job in client.jobs()] == [5, 5]


def test_the_tcp_port_is_on_loopback_and_only_reads(start_daemon):
    daemon = start_daemon("", "--listen", "0")
    daemon.submit(shell_job("true", SECRET))
    port = int(re.search(r"http://127\.0\.0\.1:(\d+)", daemon.log)[1])

    def ask(method, path, **headers):
        connection = HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request(method, path, headers=headers)
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    status, text = ask("GET", "/v1/jobs")
    assert (status, json.loads(text)[0]["Cmd"]) == (200, "/bin/sh") and "hunter2" not in text
    assert 'negotiator_cycle_seconds_count{phase="negotiate"}' in ask("GET", "/metrics")[1]
    for path in ("/v1/jobs", "/v1/jobs/remove?target=1", "/v1/reconfig", "/v1/reschedule"):
        assert ask("POST", path)[0] == 403
    assert ask("GET", "/v1/assignments")[0] == ask("GET", "/v1/jobs", Host="other.example")[0] == 403
    assert ask("GET", "/v1/jobs", **{"Content-Length": str(MAX_BODY_BYTES + 1)})[0] == 413
    for query in ("limit=x", "limit=-1", "limit=inf", "format=csv", "value=a=("):
        status, text = ask("GET", f"/v1/jobs?{query}")
        assert status == 400 and json.loads(text)["cause"]
    assert ask("GET", "/v1/nothing")[0] == 404
