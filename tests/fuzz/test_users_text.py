"""Users' text stays text wherever it is shown."""

import os
import pty
import re
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families

from classads.ad import ClassAd
from classads.nodes import literal
from classads.parser import parse
from classads.values import to_bytes
from tests.fuzz.fuzzing import strict_json

ODD = "x\x1b[2J\x9b\u202e\udcff\"'<b id=odd>[/red]{0}%s\r\nFORGED"
SLOT = ClassAd(
    dict.fromkeys(("Name", "Machine", "Arch", "OpSys"), ODD)
    | {"Cpus": 1, "Memory": 999, "Requirements": True, "Rank": parse("TARGET.Sponsor =?= true")}
)
JOB = ClassAd(
    dict.fromkeys(("Cmd", "JobBatchName", "AccountingGroup", "VO"), ODD)
    | {"Requirements": True, "SimulatedRuntime": 5}
)
PICKY_JOB = JOB.updated({"Requirements": parse(f"TARGET.Arch != {literal(ODD)}")})
GANG = JOB.updated({"MyType": "Gang", "Name": ODD, "Replicas": 2})


def assert_is_text(shown):
    assert all(char.isprintable() or char in "\n\t" for char in shown), shown
    assert "\nFORGED" not in shown


def test_with_a_daemon(cli, start_daemon):
    daemon = cli.use(start_daemon("START = false", "--admission", "warn", "--listen", "0"))
    daemon.client.advertise([SLOT])
    daemon.wait_for(daemon.client.submit([JOB])[0], "JobStatus == 2")
    daemon.client.submit([JOB.updated({"Sponsor": True}), PICKY_JOB])
    daemon.client.submit([GANG])
    daemon.wait_for_cycle()
    queries = ["q", "q -nobatch", "q -run", "q -analyze", "q -af:h Cmd VO", "status", "status -compact"]
    queries += ["status -submitters", "userprio -all", "matches", "evictions", "gangs", "why 1.0", "why 2.1"]
    for query in queries:
        status, out, err = cli(query)
        assert status == 0 and "FORGED" in out, (query, out, err)
        assert_is_text(out + err)
    for query in ("q", "status", "userprio", "matches", "evictions", "gangs", "site", "why 3"):
        strict_json(to_bytes(cli(f"{query} -json").out).decode())

    fetch, address = (
        build_opener(ProxyHandler({})).open,
        re.search(r"http://127\.0\.0\.1:\d+", daemon.log)[0],
    )
    with fetch(address) as page, fetch(f"{address}/metrics") as metrics:
        html, families = page.read().decode(), text_string_to_metric_families(metrics.read().decode())
    assert "&lt;b id=odd" in html and "<b id=odd" not in html
    assert all(family.name.startswith(("negotiator_", "process_")) for family in families)
    assert_is_text(daemon.log)


def test_with_files(cli):
    Path("slots").write_bytes(to_bytes(str(SLOT)))
    Path("jobs").write_bytes(to_bytes(f"{JOB} {PICKY_JOB} {GANG}"))
    for line in ("match --jobs", "admit", "why 1.1 --jobs", "simulate --report page --workload"):
        _, out, err = cli(f"{line} jobs --slots slots")
        assert "FORGED" in out, (line, err)
        assert_is_text(out + err)
    assert "&lt;b id=odd" in Path("page").read_text() and "<b id=odd" not in Path("page").read_text()


def test_in_errors(cli):
    for line in (
        "'\x1b[2J'",
        "q '-\x1b[2J'",
        "q -limit '\x1b[2J'",
        "convert '\x1b[2J'",
        "reconfig '\x1b[2J'",
    ):
        _, out, err = cli(line)
        assert "rror" in err
        assert_is_text(out + err)


def test_no_color_on_a_terminal(tmp_path):
    (tmp_path / "job").write_text("[ SimulatedRuntime = 1 ]")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "negotiator", "simulate", "--workload", tmp_path / "job"]
    environment = os.environ | {"NO_COLOR": "1", "TERM": "xterm-256color"}
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, env=environment, check=True)
    shown = os.read(screen, 100_000)
    os.close(screen), os.close(terminal)
    assert b"base" in shown and not re.search(rb"\x1b\[(?:\d+;)*[39]\d[;m]", shown)
