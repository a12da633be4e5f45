"""Runs the same real jobs under condor_negotiator and under ours, and compares the outcomes.

Four users in two groups submit jobs that materialize late, and one of two machines is drained on the way.
Every job needs a match of its own. It needs root and `tests/pools/htcondor/install sid`.

    python -m tests.benchmarks.real_jobs [--jobs 320] [--seconds 10] [--cycle-delay 5]
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tests.pools.htcondor.private_pool import private_pool, until

USERS = {"alice": "physics", "bob": "physics", "carol": "chemistry", "dave": "chemistry"}
CONFIG = """
DAEMON_LIST = MASTER COLLECTOR SCHEDD STARTD STARTD2
DC_DAEMON_LIST = +STARTD2
STARTD_NAME = east@localhost
STARTD2 = $(STARTD)
STARTD2_ARGS = -local-name startd2
STARTD2.STARTD_NAME = west@localhost
STARTD2.EXECUTE = $(LOCAL_DIR)/execute2
STARTD2.STARTD_LOG = $(LOG)/StartLog2
STARTD2.STARTD_ADDRESS_FILE = $(LOG)/.startd2_address
STARTD_DETECT_GPUS =
SEC_TOKEN_DIRECTORY = $(LOCAL_DIR)/no-tokens
NUM_CPUS = 16
MEMORY = 16000
SLOT_TYPE_1 = cpus=1
NUM_SLOTS_TYPE_1 = 8
SLOT_TYPE_2 = cpus=2
NUM_SLOTS_TYPE_2 = 4
SLOT_TYPE_2_PARTITIONABLE = true
CLAIM_WORKLIFE = 0
MAXJOBRETIREMENTTIME = 3600
SCHEDD_INTERVAL = 5
SCHEDD_MIN_INTERVAL = 1
NEGOTIATOR_INTERVAL = {delay}
NEGOTIATOR_CYCLE_DELAY = {delay}
GROUP_NAMES = physics, chemistry
GROUP_QUOTA_DYNAMIC_physics = 0.625
GROUP_QUOTA_DYNAMIC_chemistry = 0.375
GROUP_ACCEPT_SURPLUS = true
"""


class Outcome(NamedTuple):
    seconds: float  # from the first start to the last end
    shares: dict[str, float]  # of the jobs that started while every user still had some waiting
    restarts: int


def run(ours: bool, options: argparse.Namespace) -> Outcome:
    config = CONFIG.format(delay=options.cycle_delay)
    with tempfile.TemporaryDirectory() as folder, private_pool("sid", config, Path(folder)) as pool:
        until(lambda: len(pool.slots()) == 24)
        for user, group in USERS.items():
            lines = f"accounting_group = {group}\narguments = {options.seconds}\nmax_idle = 16"
            pool.submit(user, lines, options.jobs // len(USERS))
        pool.await_idle_jobs(16 * len(USERS))
        daemon = pool.daemon(Path(folder)).start() if ours else pool.start_stock_negotiator()
        try:
            until(lambda: len(pool.ads("condor_history", attributes="Owner")) >= options.jobs // 5, 600)
            # A startd that is idle when it is told to drain never resumes.
            fresh = f"JobStatus == 2 && time() - JobCurrentStartDate < {options.seconds // 2}"
            until(lambda: pool.jobs(f'{fresh} && regexp("@west@", RemoteHost)'))
            pool.run("condor_drain", "-graceful", "-resume-on-completion", "slot1@west@localhost")
            attributes = "Owner,JobCurrentStartDate,CompletionDate,NumJobStarts"
            while len(ended := pool.ads("condor_history", attributes=attributes)) < options.jobs:
                time.sleep(5)
        finally:
            if ours:
                daemon.stop()
    return outcome_of(ended)


def outcome_of(ended: list[dict]) -> Outcome:
    starts = {user: [job["JobCurrentStartDate"] for job in ended if job["Owner"] == user] for user in USERS}
    contended_until = min(map(max, starts.values()))
    counts = {user: sum(start <= contended_until for start in own) for user, own in starts.items()}
    return Outcome(
        max(job["CompletionDate"] for job in ended) - min(map(min, starts.values())),
        {user: count / sum(counts.values()) for user, count in counts.items()},
        sum(job["NumJobStarts"] - 1 for job in ended),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--jobs", type=int, default=320, help="a multiple of four, 64 or more")
    parser.add_argument("--seconds", type=int, default=10, help="that each job sleeps")
    parser.add_argument("--cycle-delay", type=int, default=5, help="seconds between cycles")
    options = parser.parse_args()
    outcomes = {}
    for name in ("condor_negotiator", "ours"):
        outcomes[name] = outcome = run(name == "ours", options)
        shares = "  ".join(f"{user} {share:.1%}" for user, share in outcome.shares.items())
        print(f"{name:<18} {outcome.seconds:4.0f} s  {shares}  {outcome.restarts} restarts", flush=True)
    theirs, ours = outcomes.values()
    widest = max(abs(ours.shares[user] - theirs.shares[user]) for user in USERS)
    print(f"ours / theirs: {ours.seconds / theirs.seconds:.2f}; shares within {100 * widest:.1f} points")


if __name__ == "__main__":
    main()
