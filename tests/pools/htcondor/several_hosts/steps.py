"""What an administrator or a user does on a machine. Each step waits for its effect."""

import subprocess
import sys

from tests.pools.htcondor.private_pool import until

PATIENCE = 240


def is_open(caller, host):
    connect = f"import socket; socket.create_connection(({host.addresses[0]!r}, 9618), 2)"
    try:
        caller.shell(f'{sys.executable} -c "{connect}" 2>/dev/null')
    except subprocess.CalledProcessError:
        return False
    return True


def reconfigure(manager):
    count = manager.log("MasterLog").count("Reconfiguring all")
    manager.run("condor_reconfig")
    until(lambda: manager.log("MasterLog").count("Reconfiguring all") > count, PATIENCE)


def restart_negotiator(manager):
    exits = manager.log("MasterLog").count("The NEGOTIATOR (pid")
    manager.run("condor_off", "-negotiator")
    until(lambda: manager.log("MasterLog").count("The NEGOTIATOR (pid") > exits, PATIENCE)
    manager.run("condor_on", "-negotiator")


def await_negotiator(manager, *, ours):
    def kinds():
        ads = manager.ads("condor_status", "-pool", manager.name, "-neg", attributes="Name,NegotiatorVersion")
        return [(ad["Name"], "NegotiatorVersion" in ad) for ad in ads]

    until(lambda: kinds() == [(f"{manager.name}.example.org", ours)], PATIENCE)


def run_jobs(access_point, user, count):
    cluster = access_point.submit(user, count=count)
    until(lambda: len(access_point.running(cluster)) == count, PATIENCE)
    return cluster
