"""Asks real HTCondor again for the answers in a file of cases, and writes them back.

    python tests/record_htcondor.py tests/data/{policies/more,workloads/submit}-cases.jsonl

It needs condor_config_val and condor_submit on PATH, and a schedd. A case with a `query` is a configuration.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

_SUBMITTER = {"AS": "alice", "_CONDOR_SUBMIT_PREVENT_MULTI_QUEUE": "false"}


def run(command, folder, variables):
    environment = {**os.environ, **variables}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=20)


def look_up(case, folder):
    command = ["condor_config_val", "-subsystem", case.get("subsystem", "TOOL"), case["query"]]
    result = run(command, folder, {"CONDOR_CONFIG": "main.conf", **case.get("env", {})})
    if result.returncode == 0 and not re.search(r"\$\w+\(?\)? ", result.stderr):
        return {"value": result.stdout.removesuffix("\n")}
    return {"error": "not-defined" if result.stderr.startswith("Not defined") else "invalid"}


def dry_run(case, folder):
    """Each job as its changes from the first, as condor_submit prints them."""
    result = run(["condor_submit", "-dry-run", "ads", "main.sub"], folder, _SUBMITTER)
    if result.returncode != 0:
        return {"error": result.stderr.strip().replace(str(folder), "/cwd")}
    text = (folder / "ads").read_text().replace(str(folder), "/cwd") if (folder / "ads").exists() else ""
    text = re.sub(
        r"(?m)^(QDate|EnteredCurrentStatus|Num|Cumulative|Committed|Remote|Condor|Submit).*\n", "", text
    )
    return {
        "ads": [dict(re.findall(r"(?m)^(\w+)=(.*)", block)) for block in text.split("\n\n") if "=" in block]
    }


def record(case):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in case["files"].items():
            (folder / file).parent.mkdir(exist_ok=True, parents=True)
            (folder / file).write_text(text)
        for path in [folder, *folder.rglob("*")]:
            path.chmod(0o777)
        question = {key: value for key, value in case.items() if key not in ("value", "error", "ads")}
        return question | (look_up if "query" in case else dry_run)(case, folder)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        cases = [record(json.loads(line)) for line in path.read_text().splitlines()]
        path.write_text("".join(json.dumps(case) + "\n" for case in cases))
