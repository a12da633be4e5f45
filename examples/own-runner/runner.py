"""Offer the daemon a slot, and run the jobs that it matches there in our own way.

This runner only pretends: it prints each job's command, and reports success a second later.
Start `negotiator daemon`, then this, then `negotiator submit job.sub`. Ctrl-C ends it.
"""

import time
from contextlib import suppress

from classads import ClassAd
from negotiator import Client

MACHINE = "pretend.example.org"
SLOT = ClassAd(f"""[
    MyType = "Machine"; Name = "slot1@{MACHINE}"; Machine = "{MACHINE}";
    Arch = "X86_64"; OpSys = "LINUX"; State = "Unclaimed"; Activity = "Idle";
    PartitionableSlot = true; Cpus = 8; Memory = 16384; Disk = 100000000;
    HasFileTransfer = true; CondorVersion = "$CondorVersion: 25.0.0 $";  // submit files ask for these
    Pretends = true;
    Requirements = TARGET.WantsPretence =?= true
]""")


def serve(daemon: Client) -> None:
    started: set[str] = set()
    while True:
        daemon.advertise([SLOT])  # again and again, or the slot expires
        for job in daemon.assignments(MACHINE):
            name = f"{job['ClusterId']}.{job['ProcId']}"
            if job["Assignment"] != "run":  # evicted, held or removed: say that it has left
                daemon.report_end(name)
                started.discard(name)
            elif name in started:
                daemon.report_end(name, exit_code=0)
                started.remove(name)
            else:
                print(f"{name} on {job['RemoteHost']}: {job['Cmd']!r}", flush=True)
                started.add(name)
        time.sleep(1)


if __name__ == "__main__":
    client = Client()
    with suppress(KeyboardInterrupt):
        serve(client)
    client.withdraw(f"slot1@{MACHINE}")
