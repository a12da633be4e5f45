"""A real collector and real schedds, loaded with a pool from `make-pool`, on a network of their own."""

import os
import re
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

WITH_POOL = Path(__file__).resolve().parent.parent / "pools" / "htcondor" / "with-pool"
STARTD_PORT = 9700  # in every address that make-pool writes
COLLECTOR_PORT, UPDATE_STARTD_AD = 9618, 0
NEVER = 1_000_000
CONFIG = f"""
DAEMON_LIST = MASTER COLLECTOR
USE_SHARED_PORT = false
SEC_USE_FAMILY_SESSION = false
SCHEDD_RESTART_REPORT =
CLASSAD_LIFETIME = {NEVER}
QUERY_TIMEOUT = 600

# This private collector takes slot ads from advertise() below without a handshake.
ALLOW_ADVERTISE_STARTD = */127.0.0.1
SEC_ADVERTISE_STARTD_AUTHENTICATION = OPTIONAL
SEC_ADVERTISE_STARTD_ENCRYPTION = OPTIONAL
SEC_ADVERTISE_STARTD_INTEGRITY = OPTIONAL

# The negotiator at its fastest: least logging, caches on, no limit but --limit.
NEGOTIATOR_DEBUG = D_MATCH D_TIMESTAMP D_SUB_SECOND
NEGOTIATOR_MATCH_LOG =
NEGOTIATOR_LOG_KEEP_OPEN = true
MAX_NEGOTIATOR_LOG = 0
CONDOR_FSYNC = false
NEGOTIATOR_INFORM_STARTD = false
NEGOTIATOR_MATCHLIST_CACHING = true
NEGOTIATOR_PREFETCH_REQUESTS = true
NEGOTIATOR_ADVERTISE_ACCOUNTING = false
NEGOTIATOR_UPDATE_AFTER_CYCLE = true
NEGOTIATOR_INTERVAL = {NEVER}
NEGOTIATOR_MIN_INTERVAL = 0
NEGOTIATOR_CYCLE_DELAY = 0
NEGOTIATOR_TIMEOUT = 600
NEGOTIATOR_MAX_TIME_PER_PIESPIN = {NEVER}
NEGOTIATOR_MAX_TIME_PER_SCHEDD = {NEVER}
NEGOTIATOR_MAX_TIME_PER_SUBMITTER = {NEVER}

# The schedd offers every job and keeps every match: its first claim request never ends.
MAX_SCHEDD_LOG = 0
CURB_MATCHMAKING = false
MAX_CONCURRENT_UPLOADS_PER_USER = 0
MAX_JOBS_RUNNING = {100 * NEVER}
MAX_PENDING_STARTD_CONTACTS = 1
STARTD_CONTACT_TIMEOUT = {NEVER}
SCHEDD_SEND_RESCHEDULE = false
PERIODIC_EXPR_INTERVAL = 0

# The warm-up cycle is offered no job.
NEGOTIATOR_JOB_CONSTRAINT = false
"""
Ad = dict[str, str]  # attribute name to ClassAd source text


def read_ads(lines: Iterable[str]) -> Iterator[Ad]:
    ad: Ad = {}
    for line in lines:
        name, equals, value = line.rstrip("\n").partition(" = ")
        if equals:
            ad[name] = value
        elif ad:
            yield ad
            ad = {}
    if ad:
        yield ad


def record(key: str, kind: str, ad: Ad) -> str:
    """One ad in the transaction-log format of the job queue and of the accountant."""
    return f"101 {key} {kind}\n" + "".join(f"103 {key} {k} {v}\n" for k, v in ad.items())


def queue_records(
    jobs: Iterable[Ad], schedds: int, copies: int, submitters: set[tuple[int, str]]
) -> Iterator[tuple[int, str]]:
    """Each schedd's number and records. A job's record holds only what differs from its cluster's."""
    clusters: dict[str, Ad] = {}
    for job in jobs:
        cluster, proc = job["ClusterId"], int(job.pop("ProcId"))
        number = int(cluster) % schedds
        submitters.add((number, job.get("AccountingGroup", job["Owner"])))
        del job["GlobalJobId"]
        if cluster not in clusters:
            clusters[cluster] = job
            yield number, record(f"0{cluster}.-1", "Job Machine", job)
        own = dict(job.items() - clusters[cluster].items()) | {"JobStatus": job["JobStatus"]}
        for copy in range(proc * copies, (proc + 1) * copies):
            name = f'"{schedd_name(number)}#{cluster}.{copy}#{job["QDate"]}"'
            yield (
                number,
                record(f"{cluster}.{copy}", "Job Machine", own | {"ProcId": str(copy), "GlobalJobId": name}),
            )


def accountant_log(users: Iterable[Ad]) -> Iterator[str]:
    yield record("Accountant.", "* *", {"LastUpdateTime": str(int(time.time()))})
    for user in users:
        real = float(user["Priority"]) / float(user["PriorityFactor"])
        ad = {"Priority": f"{real:f}", "PriorityFactor": user["PriorityFactor"]}
        yield record("Customer." + user["Name"].strip('"'), "* *", ad)


@contextmanager
def spooled(path: Path):
    """A new file that belongs to the owner of its directory."""
    with path.open("w") as file:
        yield file
    owner = path.parent.stat()
    os.chown(path, owner.st_uid, owner.st_gid)


def advertise(slots: Iterable[Ad]) -> None:
    """Send each slot and its claim ids; condor_advertise can make up only one id per slot."""

    def wire(ad: Ad) -> bytes:
        text = "".join(f"{k} = {v}\0" for k, v in ad.items()) + "Machine\0Job\0"
        return struct.pack("!q", len(ad)) + text.encode()

    with socket.create_connection(("127.0.0.1", COLLECTOR_PORT)) as collector:
        for count, slot in enumerate(slots, 1):
            slot.pop("LastHeardFrom", None)  # a startd leaves it to the collector
            address, claims = slot["MyAddress"].strip('"'), int(slot.get("NumClaims", 1))
            ids = " ".join(f"{address}#{count}#{n}#{count:032x}" for n in range(claims))
            private = {"ClaimIdList" if "NumClaims" in slot else "ClaimId": f'"{ids}"'}
            body = struct.pack("!q", UPDATE_STARTD_AD) + wire(slot) + wire(private)
            collector.sendall(struct.pack("!?I", True, len(body)) + body)
        collector.shutdown(socket.SHUT_WR)
        collector.recv(1)  # the collector hangs up once it has read everything


def tool(command: str) -> list[str]:
    return subprocess.check_output(command.split(), text=True).splitlines()


def cpu(pid: int) -> float:
    """User and system seconds, with those of finished children: collectors and schedds fork to answer."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def wait(what: str, daemon: "subprocess.Popen[bytes]", done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 3600
    while not done():
        if daemon.poll() is not None or time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}; logs are in {os.environ['POOL']}/log")
        time.sleep(0.5)


def settled_cpu(pid: int) -> float:
    before = -1.0
    while (now := cpu(pid)) != before:
        before = now
        time.sleep(0.5)
    return now


def peak_rss_mb(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024


def load(folder: Path, pool: Path, schedds: int = 1, copies: int = 1) -> list["subprocess.Popen[bytes]"]:
    """Deal the clusters out to the schedds, with so many copies of each job, and advertise the slots."""
    spools = [pool / f"spool{number or ''}" for number in range(schedds)]
    submitters: set[tuple[int, str]] = set()
    with ExitStack() as files, (folder / "jobs.ads").open() as jobs:
        queues = [files.enter_context(new_queue(each, pool)) for each in spools]
        for number, text in queue_records(read_ads(jobs), schedds, copies, submitters):
            queues[number].write(text)
    with (folder / "users.ads").open() as users, spooled(pool / "spool/Accountantnew.log") as log:
        log.writelines(accountant_log(read_ads(users)))
    started = [start_schedd(number, spool, pool) for number, spool in enumerate(spools)]
    with (folder / "slots.ads").open() as slots:
        advertise(read_ads(slots))
    query = "condor_status -submitters -af Name"
    wait("submitter ads", started[-1], lambda: len(tool(query)) >= len(submitters))
    return started


@contextmanager
def new_queue(spool: Path, pool: Path):
    if not spool.exists():
        spool.mkdir()
        os.chown(spool, (owner := (pool / "spool").stat()).st_uid, owner.st_gid)
    with spooled(spool / "spool_version") as version:
        version.write("minimum compatible spool version 1\ncurrent spool version 1\n")
    with spooled(spool / "job_queue.log") as queue:
        queue.write(record("0.0", "Job Machine", {"NextClusterNum": str(10**9)}))
        yield queue


def start_schedd(number: int, spool: Path, pool: Path) -> "subprocess.Popen[bytes]":
    own = {
        "SCHEDD_NAME": schedd_name(number),
        "SPOOL": spool,
        "SCHEDD_LOG": pool / f"log/SchedLog{number or ''}",
        "SCHEDD_ADDRESS_FILE": spool / ".schedd_address",
        "SCHEDD_DAEMON_AD_FILE": spool / ".schedd_classad",
        "PROCD_ADDRESS": pool / f"lock/procd{number}",
    }
    environment = os.environ | {f"_CONDOR_{name}": str(value) for name, value in own.items()}
    return subprocess.Popen(["condor_schedd", "-f"], env=environment)


def schedd_name(number: int) -> str:
    return f"ap{number}@localhost"


def in_private_pool(
    module: str, folder: Path, config: list[str], keep: bool, measure: Callable[[Path], None]
):
    """Run the module again inside a pool of its own, and there call `measure` with the pool's directory."""
    if "POOL_INSIDE" not in os.environ:
        with tempfile.NamedTemporaryFile("w") as file:
            print(CONFIG, (folder / "policy.conf").read_text(), *config, sep="\n", file=file, flush=True)
            sys.exit(
                subprocess.call([WITH_POOL, "-c", file.name, sys.executable, "-m", module, *sys.argv[1:]])
            )
    pool = Path(os.environ["POOL"])
    with socket.create_server(("", STARTD_PORT)):  # only loopback exists here; it never answers
        measure(pool)
    if keep:
        print(f"logs: {pool}/log", file=sys.stderr)
    else:
        shutil.rmtree(pool, ignore_errors=True)
