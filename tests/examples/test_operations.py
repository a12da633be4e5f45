"""The systemd unit, the alerts and the dashboard, held against the real tools and a real daemon."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from negotiator.cli.main import load_command
from tests.daemon.running import shell_job

FOLDER = Path(__file__).parents[2] / "examples" / "operations"
UNIT = (FOLDER / "negotiator.service").read_text()
RULES = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((FOLDER / "dashboard.json").read_text())["panels"]
QUERIES = [target for panel in PANELS for target in panel["targets"]]
# tests/pools/htcondor/test_switching.py finds these in a shadow's metrics.
OF_A_REAL_POOL = ("negotiator_peer_up", "negotiator_shadow_agreement_ratio")


@pytest.fixture
def promtool():
    if not shutil.which("promtool"):
        missing = pytest.fail if os.environ.get("NEGOTIATOR_REQUIRE_PROMTOOL") == "1" else pytest.skip
        missing("promtool is not on PATH")

    def run(*arguments, stdin=""):
        done = subprocess.run(
            ["promtool", *arguments], cwd=FOLDER, input=stdin, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    return run


@pytest.fixture
def metrics(start_daemon):
    daemon = start_daemon("GROUP_NAMES = physics\nGROUP_QUOTA_physics = 1", "--listen", "127.0.0.1:0")
    (job,) = daemon.submit(shell_job("sleep 600", 'AccountingGroup = "physics.ann"'))
    daemon.wait_for(job, "JobStatus == 2")
    daemon.wait_for_cycle()
    address = re.search(r"http://127\.0\.0\.1:\d+", daemon.log)[0]
    with build_opener(ProxyHandler({})).open(f"{address}/metrics") as page:
        return page.read().decode()


def test_every_metric_and_label_that_is_named_is_served(metrics):
    families = text_string_to_metric_families(metrics)
    served = {sample.name: set(sample.labels) for family in families for sample in family.samples}
    served |= dict.fromkeys(OF_A_REAL_POOL, frozenset())
    for query in RULES + QUERIES:
        labels = re.findall(r"(?:\{\{|without \()(\w+)", query["expr"] + query.get("legendFormat", ""))
        names = re.findall(r"\b(?:negotiator|process)_\w+", query["expr"])
        assert names or query["expr"].startswith("up{")
        assert set(names) <= served.keys()
        assert set(labels) <= {label for name in names for label in served[name]}


def test_the_metrics_are_well_formed(promtool, metrics):
    promtool("check", "metrics", stdin=metrics)


def test_each_alert_fires_when_it_should(promtool):
    promtool("check", "config", "prometheus.yml")
    promtool("test", "rules", "alerts.test.yml")
    tested = re.findall(r"alertname: (\w+)", (FOLDER / "alerts.test.yml").read_text())
    assert set(tested) == {rule["alert"] for rule in RULES}


def test_the_dashboards_queries_parse(promtool, tmp_path):
    expressions = [query["expr"].replace("$__rate_interval", "5m") for query in QUERIES]
    rules = [{"record": f"query{number}", "expr": text} for number, text in enumerate(expressions)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yml")


@pytest.mark.parametrize("key", ["ExecStart", "ExecReload"])
def test_the_units_commands_are_accepted(key):
    _, name, *words = shlex.split(re.search(f"^{key}=(.*)", UNIT, re.MULTILINE)[1])
    assert load_command(name).make_context(name, words).params["state"] == "/var/lib/negotiator"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "negotiator.service"
    unit.write_text(UNIT.replace("/usr/local/bin/negotiator", sys.executable))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (done.returncode, unit.name in done.stderr) == (0, False), done.stderr
