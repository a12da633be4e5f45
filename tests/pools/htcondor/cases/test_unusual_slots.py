"""Slots that are matched without a claim id, and knobs that need more of the slots' ads, in a real pool."""

import pytest

from tests.pools.htcondor.private_pool import PROMPT, private_pool, until

pytestmark = pytest.mark.htcondor

CONFIG = PROMPT + "DAEMON_LIST = MASTER COLLECTOR SCHEDD\n"
POLICY = """
NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD = 600
NEGOTIATOR_CROSS_SLOT_PRIOS = true
NEGOTIATOR_MATCH_EXPRS = Near
Near = Distance < 5
"""


def slot(name, **attributes):
    address = '"<127.0.0.1:9>"'
    basics = {"MyType": '"Machine"', "Name": f'"{name}"', "MyAddress": address, "StartdIpAddr": address}
    basics |= {"State": '"Unclaimed"', "Cpus": 1, "SlotID": name[4], "Requirements": "true", "Distance": 1}
    return "".join(f"{name} = {value}\n" for name, value in (basics | attributes).items())


def test_grid_sites_and_offline_machines_are_matched(tmp_path):
    site = {"WantClaiming": "false", "WantAdRevaluate": "true", "CurMatches": 0}
    neighbour = {"TotalSlots": 2, "slot2_RemoteUser": '"bob@example.org"'}
    ads = [
        slot("slot1@site", Requirements="CurMatches < 2 && slot2_RemoteUserPrio == 500", **site, **neighbour),
        slot("slot1@far", Distance=9, **site),
        slot("slot1@closing", DaemonShutdown="CurrentTime > time() + 60", **site),
        slot("slot1@asleep", Offline="true", Requirements="false"),
        slot("slot2@asleep", Offline="true", Requirements="TARGET.Wakes =?= true"),
    ]
    with private_pool("sid", CONFIG, tmp_path) as pool:
        pool.run("condor_advertise", "-multiple", "UPDATE_STARTD_AD", "-", stdin="\n".join(ads))
        until(lambda: pool.attempt("condor_q").returncode == 0)
        grid = "universe = grid\ngrid_resource = condor $$(Name) $$(Name)\n"
        pool.submit("alice", f"{grid}+Requirements = TARGET.NegotiatorMatchExprNear", count=4)
        pool.submit("carol", "+Wakes = true\n+Requirements = TARGET.Offline =?= true")
        daemon = pool.daemon(tmp_path, POLICY).start()
        try:
            until(lambda: pool.slots("MachineLastMatchTime > 0 && MachineMatchCount == 1 && SlotID == 2"))
            until(lambda: pool.slots("slot2_MachineLastMatchTime > 0 && SlotID == 1"))
            until(lambda: len(pool.jobs("Matched =?= true")) == 2)
            daemon.wait_for_cycle()
            matched = [row["slot"] for row in daemon.client.matches() if row["submitter"].startswith("alice")]
            assert matched == ["slot1@site"] * 2
        finally:
            daemon.stop()
            print(daemon.log)
