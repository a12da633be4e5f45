"""Runs the cases on a real HTCondor pool, and stores what they leave in `recorded.json`.

    python -m tests.pools.embedded.everyday.record [FOLDER]

It needs root and `tests/pools/htcondor/install sid`. A folder under /tmp, if given, keeps the jobs' files.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from tests.pools.embedded.everyday.cases import CASES, POLICY, RECORDED, outcome, prepare
from tests.pools.htcondor.private_pool import PROMPT, private_pool, until

_ALICE = 2001
_QUICK_UPDATES = "STARTER_INITIAL_UPDATE_INTERVAL = 1\nSTARTER_UPDATE_INTERVAL = 1\n"
_TOOLS = {"vacate": "condor_vacate_job", "hold": "condor_hold", "rm": "condor_rm"}


def run_all(pool, work):
    clusters = {}
    for name, case in CASES.items():
        prepare(case, work / name)
        for path in (work / name, *(work / name).rglob("*")):
            os.chown(path, _ALICE, -1)
        script = f"cd {work / name} && AS=alice {pool.home}/bin/condor_submit -terse job.sub"
        clusters[name] = pool.run("/bin/sh", "-c", script).partition(".")[0]
    for name, case in CASES.items():
        if case.command:
            until((work / name / ".started").exists, 200)
            until(lambda name=name: "Job executing" in (work / name / "job.log").read_text())
            pool.run(_TOOLS[case.command], clusters[name], user="alice")
    until(
        lambda: not pool.jobs("JobStatus != 5 || PeriodicRelease") and not pool.slots('Activity != "Idle"'),
        120,
    )


def main():
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        work = Path(sys.argv[1] if sys.argv[1:] else scratch)
        work.mkdir(exist_ok=True)
        work.chmod(0o755)
        with private_pool("sid", f"{PROMPT}{POLICY}{_QUICK_UPDATES}", work) as pool:
            until(pool.slots)
            run_all(pool, work)
        RECORDED.write_text(json.dumps({name: outcome(work / name) for name in CASES}, indent=1) + "\n")


if __name__ == "__main__":
    main()
