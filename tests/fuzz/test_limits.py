"""Input past a documented limit is refused by the real command, in little memory and CPU time."""

import gzip
import os
import subprocess
import sys

import pytest

from classads.ad import ClassAd
from negotiator.api.errors import DaemonError

# The child sets its own caps, and the kernel ends it if it passes them.
CAPPED = """import resource
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from negotiator.cli.main import main
main()"""
SLOT = '[ Name = "s"; Cpus = 4; Memory = 4096; Requirements = true ]'
POD = "{spec: {containers: [{image: a}]}}"
CONVERT, CONFIG, ADMIT = "convert file", "config A --policy file", "admit file --slots slots"


def gang(attributes):
    return f'[ MyType = "Gang"; Name = "g"; {attributes} ]'


def roles(count, inner=""):
    return "Roles = {" + ", ".join(f'[ Name = "r{n}"; {inner} ]' for n in range(count)) + "}"


def chain(length, step):
    return (
        "A = $(M0)\n" + "".join(f"M{n} = {f'$(M{n + 1})' * step}\n" for n in range(length)) + f"M{length} = x"
    )


def aliases():
    levels = (f"  a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
    return "apiVersion: v1\nkind: Pod\nspec:\n  a0: &a0 [x]\n" + "".join(levels)


PAST = {
    "gzip": (CONVERT, lambda: gzip.compress(b"#" * 2**22 + b"\n\n") * 2000, "expands more than 500 times"),
    "one ad": (CONVERT, lambda: 'A = "' + "x" * (2**26 + 2**20), "67,108,864"),
    "expression": (CONVERT, lambda: f'A = "{"x" * 2**22}" + 1', "4,194,304"),
    "tokens": (CONVERT, lambda: "A = " + "a+" * 150_000 + "a", "200,000"),
    "nesting": (CONVERT, lambda: "A = " + "(" * 50_000 + "1" + ")" * 50_000, "400"),
    "JSON nesting": (CONVERT, lambda: '[{"a":' * 10**6, "nested"),
    "XML nesting": (CONVERT, lambda: '<classads><c><a n="a">' + "<l>" * 10**6, "nested"),
    "XML entities": (CONVERT, lambda: '<!DOCTYPE c [<!ENTITY a "aa">]><classads/>', "entit"),
    "policy": (CONFIG, lambda: "#" * 17_000_000, "16,000,000"),
    "statements": (CONFIG, lambda: "A = 1\n" * 300_000, "200,000"),
    "includes": (CONFIG, lambda: "include : file", "20 deep"),
    "macro depth": (CONFIG, lambda: chain(500, 1), "128"),
    "macro doubling": (CONFIG, lambda: chain(60, 2), "000"),
    "self doubling": (CONFIG, lambda: "A = x\n" + "A = $(A)$(A)\n" * 60, "1,000,000"),
    "own slots": (
        "simulate --workload job --policy file",
        lambda: "NUM_CPUS = 99999\nNUM_SLOTS = 99999",
        "to 10000",
    ),
    "queue": (CONVERT, lambda: "executable = a\nqueue 999999999", "100,000"),
    "queue items": (CONVERT, lambda: "executable = a\nqueue 60000 x in (a b c)", "100,000"),
    "queue statements": (CONVERT, lambda: "executable = a\n" + "queue 500\nqueue 99999", "100,000"),
    "submit text": (
        CONVERT,
        lambda: f"executable = a\nbatch_name = {'x' * 900_000}$(Process)\nqueue 99999",
        "134,217,728",
    ),
    "replicas": (ADMIT, lambda: gang("Replicas = 999999999"), "limit of 100000"),
    "inner replicas": (
        ADMIT,
        lambda: gang(roles(1, f"Replicas = 9999; {roles(2, 'Replicas = 9999')}")),
        "limit of 100000",
    ),
    "roles": (ADMIT, lambda: gang(roles(101)), "more than 100"),
    "submission": (ADMIT, lambda: gang("Replicas = 99999") * 9, "200,000"),
    "gangs": ("match --slots slots --jobs file", lambda: gang("Replicas = 99999") * 500, "1,000,000"),
    "YAML nesting": (CONVERT, lambda: "apiVersion: v1\nkind: Pod\nspec: " + "[" * 99 + "]" * 99, "64"),
    "YAML aliases": (CONVERT, aliases, "alias"),
    "pods": (
        CONVERT,
        lambda: (
            "apiVersion: batch/v1\nkind: Job\nmetadata: {name: a}\n"
            f"spec: {{completions: 999999999, template: {POD}}}"
        ),
        "100,000",
    ),
}


@pytest.mark.parametrize("limit", PAST)
def test_past_a_limit(limit, tmp_path):
    line, make, message = PAST[limit]
    content = make()
    (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
    (tmp_path / "slots").write_text(SLOT)
    (tmp_path / "job").write_text("[ SimulatedRuntime = 1 ]")
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *line.split()],
        cwd=tmp_path,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread would reserve address space
        capture_output=True,
        text=True,
    )
    (tmp_path / "file").unlink()
    assert done.returncode == 2 and message in done.stderr, done.stderr[-1000:]


def test_a_full_queue_takes_no_more(start_daemon):
    daemon, held = start_daemon("MAX_JOBS_SUBMITTED = 3"), ClassAd({"JobStatus": 5})
    daemon.submit(held, held)
    with pytest.raises(DaemonError, match="MAX_JOBS_SUBMITTED is 3"):
        daemon.submit(ClassAd(gang("Replicas = 2")))
    daemon.submit(held)
    assert len(daemon.client.jobs()) == 3
