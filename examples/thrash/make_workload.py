"""Print four days of a small site: python make_workload.py [SEED] > workload.ads"""

import random
import sys

START = 1_800_000_000
MINUTE, HOUR, DAY = 60, 3600, 86400
DAYS = 4
SLOTS = 4


def sponsor(dice):
    """Workflows of three stages. A stage fills the site, and the next follows within minutes."""
    time = 10 * MINUTE
    while time < DAYS * DAY:
        for _ in range(3):
            length = dice.randint(10 * MINUTE, 20 * MINUTE)
            yield from [(time, "cms", length)] * SLOTS
            time += length + dice.randint(MINUTE, 4 * MINUTE)
        time += dice.randint(30 * MINUTE, 150 * MINUTE)


def guests(dice):
    """One guest has long jobs, and the other short ones."""
    for time in range(0, DAYS * DAY, 2 * DAY):
        yield from ((time, "dzero", dice.randint(5 * HOUR, 7 * HOUR)) for _ in range(SLOTS))
    for time in range(0, DAYS * DAY, 2 * HOUR):
        yield time + dice.randint(0, HOUR), "nanohub", dice.randint(20 * MINUTE, 40 * MINUTE)


dice = random.Random(int(sys.argv[1]) if sys.argv[1:] else 1)
for cluster, (time, vo, length) in enumerate(sorted([*sponsor(dice), *guests(dice)]), 1):
    print(f'[ ClusterId = {cluster}; Owner = "{vo}"; QDate = {START + time}; SimulatedRuntime = {length} ]')
