"""The embedded pool leaves the files and log events that a real HTCondor pool left."""

import json
from contextlib import chdir

import pytest

from tests.daemon.running import Daemon, until
from tests.pools.embedded.everyday.cases import CASES, POLICY, RECORDED, outcome, prepare

pytest.importorskip("htcondor2")


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """The folder of all cases, once each has run to its end."""
    work, jobs = tmp_path_factory.mktemp("everyday"), {}
    daemon = Daemon(work / "daemon", f"{POLICY}\nNEGOTIATOR_ADMISSION = warn").start()
    client = daemon.client
    try:
        for name, case in CASES.items():
            prepare(case, work / name)
            with chdir(work / name):
                jobs[name] = client.submit("job.sub", on_warning=print)
        for name, case in CASES.items():
            if case.command:
                until((work / name / ".started").exists)
                {"vacate": client.vacate, "hold": client.hold, "rm": client.remove}[case.command](*jobs[name])
        unfinished = "JobStatus != 5 || PeriodicRelease || RemoteHost =!= undefined"
        until(lambda: not client.jobs(constraint=unfinished), 120)
    finally:
        daemon.stop()
        print(daemon.log)
    assert "Traceback" not in daemon.log
    assert [path.name for path in (daemon.state / "spool").iterdir()] == []
    return work


@pytest.mark.parametrize("name", CASES)
def test_a_submit_file_leaves_what_it_leaves_under_htcondor(work, name):
    assert outcome(work / name) == json.loads(RECORDED.read_text())[name]
