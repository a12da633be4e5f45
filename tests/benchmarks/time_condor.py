"""Time one cycle of condor_negotiator, phase by phase, on a pool from `make-pool`. Prints a JSON line."""

import argparse
import json
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from tests.benchmarks.private_daemons import (
    in_private_pool,
    load,
    peak_rss_mb,
    read_ads,
    settled_cpu,
    tool,
    wait,
)


def cycles(log: Path) -> int:
    text = log.read_text() if log.exists() else ""
    if "Aborting negotiation cycle" in text:
        sys.exit(f"the negotiator could not fetch its ads; see {log}")
    return text.count("Finished Negotiation Cycle")


def measure(args: argparse.Namespace, pool: Path) -> None:
    load(args.dir, pool)
    log = pool / "log/NegotiatorLog"
    negotiator = subprocess.Popen(["condor_negotiator", "-f"])
    wait("the warm-up cycle", negotiator, lambda: cycles(log) > 0)
    with (pool / "condor_config").open("a") as config:
        config.write("NEGOTIATOR_JOB_CONSTRAINT =\nNEGOTIATOR_MAX_TIME_PER_CYCLE = 1200\n")
    negotiator.send_signal(signal.SIGHUP)
    before = settled_cpu(negotiator.pid)
    (address,) = tool("condor_status -negotiator -af MyAddress")
    tool(f"condor_reschedule -addr {address}")
    wait("the timed cycle", negotiator, lambda: cycles(log) > 1)
    seconds = settled_cpu(negotiator.pid) - before
    (ad,) = read_ads(tool("condor_status -negotiator -long"))

    def figure(name: str) -> Any:
        return json.loads(ad[f"LastNegotiationCycle{name}0"])

    slots = len(tool("condor_status -af Name"))
    is_clean = not figure("SubmittersFailed") and figure("TotalSlots") == slots
    if not is_clean or log.read_text().count("Started Negotiation Cycle") != 2:
        sys.exit(f"the cycle did not go cleanly; see {log}")
    figures = {
        "cpu_s": seconds,
        "fetch_cpu_s": figure("Phase1CpuTime"),
        "peak_rss_mb": peak_rss_mb(negotiator.pid),
        "matches": figure("Matches"),
    }
    print(json.dumps(figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="KNOB=VALUE", help="more configuration")
    parser.add_argument("--keep", action="store_true", help="keep the daemons' logs")
    args = parser.parse_args()
    in_private_pool(__spec__.name, args.dir, args.set, args.keep, partial(measure, args))


if __name__ == "__main__":
    main()
