"""The switch as the manual has it, with HTCondor's packaged roles and an access point behind CCB."""

import json
import re

import pytest

from tests.pools.htcondor.private_pool import PROMPT, until
from tests.pools.htcondor.several_hosts.network import private_network
from tests.pools.htcondor.several_hosts.site import ACCESS_POINT, BEHIND_CCB, EXECUTION_POINT, SWITCH
from tests.pools.htcondor.several_hosts.steps import (
    await_negotiator,
    is_open,
    reconfigure,
    restart_negotiator,
    run_jobs,
)

pytestmark = pytest.mark.htcondor

POOL = f"{PROMPT}CONDOR_HOST = cm.example.org\nUID_DOMAIN = example.org\n"


def test_a_pool_with_only_port_9618_open_switches():
    with private_network("sid") as network:
        cm = network.add("cm", POOL + "use ROLE : get_htcondor_central_manager")
        ap = network.add("ap", POOL + ACCESS_POINT + BEHIND_CCB, reachable=False)
        network.add("ep", POOL + EXECUTION_POINT)
        for host in network.hosts:
            host.join("the pool's password")
            host.run("condor_master")
            until(cm.file("/var/log/condor/.collector_address").exists)
        await_negotiator(cm, ours=False)
        until(lambda: cm.ads("condor_status", "-schedd", attributes="Name"))
        assert is_open(ap, cm) and not is_open(cm, ap)

        preflight = cm.negotiator(
            "preflight", "--pool", "cm", "--policy", "/etc/condor/condor_config", "--json"
        )
        assert {finding["level"] for finding in json.loads(preflight.stdout)["findings"]} == {"ok"}
        cm.install_negotiator()
        cm.configure("90-negotiator", SWITCH)
        reconfigure(cm)
        restart_negotiator(cm)
        await_negotiator(cm, ours=True)

        assert ap.running(run_jobs(ap, "alice", 2)) == ["ep", "ep"]
        ap.run("condor_userprio", "-setfactor", "alice@example.org", 7)
        assert cm.negotiator("q", "--pool", "cm", "-af", "Owner").stdout == "alice\nalice\n"
        log = cm.run("condor_fetchlog", "cm.example.org", "NEGOTIATOR").partition("INFO Running as condor")[2]
        assert "1 matches" in log and "WARNING" not in log
        assert re.search(r"^Negotiator +yes ", cm.run("condor_who", "-daemons"), re.M)
