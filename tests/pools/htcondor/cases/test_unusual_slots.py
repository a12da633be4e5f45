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
NEGOTIATOR_MATCHLIST_CACHING = false
"""


def slot(name, **attributes):
    address = '"<127.0.0.1:9>"'
    basics = {"MyType": '"Machine"', "Name": f'"{name}"', "MyAddress": address, "StartdIpAddr": address}
    basics |= {"State": '"Unclaimed"', "Cpus": 1, "SlotID": name[4], "Requirements": "true", "Distance": 1}
    return "".join(f"{name} = {value}\n" for name, value in (basics | attributes).items())


def test_slots_with_no_claim_id_are_matched_under_the_rarer_knobs(tmp_path):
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
        pool.submit("alice", "+Requirements = TARGET.NegotiatorMatchExprNear", count=4)
        pool.submit("carol", "+Wakes = true\n+Requirements = TARGET.Offline =?= true")
        daemon = pool.daemon(tmp_path, POLICY).start()
        try:
            until(lambda: pool.slots("MachineLastMatchTime > 0 && MachineMatchCount == 1 && SlotID == 2"))
            until(lambda: pool.slots("slot2_MachineLastMatchTime > 0 && SlotID == 1"))
            first = until(lambda: [row for row in daemon.client.matches() if "alice" in row["submitter"]])
            assert [row["slot"] for row in first if row["time"] == first[0]["time"]] == ["slot1@site"] * 2
        finally:
            daemon.stop()
            print(daemon.log)
