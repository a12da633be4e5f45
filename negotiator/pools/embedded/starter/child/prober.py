"""Runs a job's readiness probe again and again, and tells the daemon whenever the verdict changes."""

import os
import signal
import subprocess
import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from negotiator.pools.embedded.starter.child.job_process import user_options
from negotiator.pools.embedded.starter.child.messages import Launch, answer
from negotiator.pools.embedded.starter.child.system import acting_as

if TYPE_CHECKING:
    from negotiator.model.gang.probe import Probe

_LOOPBACK = "127.0.0.1"


def start_probing(probe: "Probe", launch: Launch, group: int) -> None:
    """Fork a process that probes as the job's user. It joins the job's process group, to end with the job."""
    if os.fork():
        return
    try:
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        os.setpgid(0, group)
        _keep_probing(probe, launch)
    finally:
        os._exit(0)


def _keep_probing(probe: "Probe", launch: Launch) -> None:
    is_ready, disagreements = False, 0
    time.sleep(probe["initial_delay"])
    while True:
        began = time.monotonic()
        disagreements = disagreements + 1 if _passes(probe, launch) != is_ready else 0
        if disagreements >= probe["failure_threshold" if is_ready else "success_threshold"]:
            is_ready, disagreements = not is_ready, 0
            answer(progress="ready" if is_ready else "unready")
        time.sleep(max(0, began + probe["period"] - time.monotonic()))


def _passes(probe: "Probe", launch: Launch) -> bool:
    import http.client  # only here, to keep the supervisors of other jobs small

    with suppress(OSError, ValueError, subprocess.SubprocessError, http.client.HTTPException):
        return _command_succeeds(probe, launch) if probe["command"] else _port_answers(probe, launch)
    return False


def _command_succeeds(probe: "Probe", launch: Launch) -> bool:
    with acting_as(launch["identity"]):
        os.chdir(launch["directory"])
    nowhere = subprocess.DEVNULL
    done = subprocess.run(
        probe["command"],
        env=launch["environment"],
        stdin=nowhere,
        stdout=nowhere,
        stderr=nowhere,
        timeout=probe["timeout"],
        check=False,
        **user_options(launch),
    )
    return done.returncode == 0


def _port_answers(probe: "Probe", launch: Launch) -> bool:
    """As in Kubernetes, any status from 200 to 399 passes, and a certificate is not verified."""
    import http.client
    import ssl

    connection = http.client.HTTPConnection(_LOOPBACK, probe["port"], timeout=probe["timeout"])
    with closing(connection):
        with acting_as(launch["identity"]):
            connection.connect()
        if probe["https"]:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            connection.sock = context.wrap_socket(connection.sock)
        if not probe["path"]:
            return True
        headers = (line.partition(":") for line in probe["headers"])
        connection.request("GET", probe["path"], headers={name: text.strip() for name, _, text in headers})
        return 200 <= connection.getresponse().status < 400
