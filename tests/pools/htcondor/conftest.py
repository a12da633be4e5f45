import warnings

import psutil
import pytest

from tests.pools.htcondor.private_pool import PROMPT, SUITES, private_pool, until

# Two schedds, and two startds that each have three static slots and a partitionable one. No negotiator.
CAMPUS = (
    PROMPT
    + """
DAEMON_LIST = MASTER COLLECTOR SCHEDD SCHEDD2 STARTD STARTD2
DC_DAEMON_LIST = +SCHEDD2 STARTD2
SCHEDD_NAME = first@localhost
SCHEDD2 = $(SCHEDD)
SCHEDD2_ARGS = -local-name schedd2
SCHEDD2.SCHEDD_NAME = second@localhost
SCHEDD2.SPOOL = $(LOCAL_DIR)/spool2
SCHEDD2.SCHEDD_LOG = $(LOG)/SchedLog2
SCHEDD2.SCHEDD_ADDRESS_FILE = $(LOG)/.schedd2_address
SCHEDD2.SCHEDD_DAEMON_AD_FILE = $(LOG)/.schedd2_classad
STARTD_NAME = east@localhost
STARTD2 = $(STARTD)
STARTD2_ARGS = -local-name startd2
STARTD2.STARTD_NAME = west@localhost
STARTD2.EXECUTE = $(LOCAL_DIR)/execute2
STARTD2.STARTD_LOG = $(LOG)/StartLog2
STARTD2.STARTD_ADDRESS_FILE = $(LOG)/.startd2_address
UNUSED_CLAIM_TIMEOUT = 5
MASTER_BACKOFF_CONSTANT = 1
# We are let in by the session that each schedd hands the collector, as condor_negotiator is.
SCHEDD2.ALLOW_NEGOTIATOR = nobody@*

NUM_CPUS = 7
MEMORY = 7000
MACHINE_RESOURCE_GPUs = GPU-a GPU-b
SLOT_TYPE_1 = cpus=1, memory=1000, GPUs=0
NUM_SLOTS_TYPE_1 = 3
SLOT_TYPE_2 = cpus=4, memory=4000, GPUs=2
NUM_SLOTS_TYPE_2 = 1
SLOT_TYPE_2_PARTITIONABLE = true
DedicatedScheduler = "DedicatedScheduler@first@localhost"
Room = "cellar"
STARTD_ATTRS = DedicatedScheduler Room
START = TARGET.ProcId < 1000 && TARGET.Banned =!= true
RANK = TARGET.VO =?= "sponsor"
MAXJOBRETIREMENTTIME = TARGET.Guarantee ?: 0
MachineMaxVacateTime = 1
"""
)
SLOTS = 8
SCHEDDS = ("first@localhost", "second@localhost")


def startds_are_up(pool):
    """Whether both run, and the collector has heard from them since they started."""
    master = psutil.Process(pool.processes("condor_master")[0])
    started = [child.create_time() for child in master.children() if child.name() == "condor_startd"]
    heard = [slot["LastHeardFrom"] for slot in pool.slots(attributes="LastHeardFrom")]
    return len(started) == 2 and min(heard) >= int(max(started))


@pytest.fixture(scope="session", params=SUITES)
def campus(request, tmp_path_factory):
    with private_pool(request.param, CAMPUS, tmp_path_factory.mktemp("campus")) as pool:
        until(lambda: len(pool.slots()) == SLOTS)
        until(lambda: len(pool.ads("condor_status", "-schedd", attributes="Name")) == len(SCHEDDS))
        yield pool


@pytest.fixture
def pool(campus):
    """The campus pool, which is left as empty as it was found."""
    if not startds_are_up(campus):
        logs = [campus.log(name)[-3000:] for name in ("MasterLog", "StartLog", "StartLog2")]
        warnings.warn("\n".join(["A startd died after an earlier test:", *logs]), stacklevel=1)
        until(lambda: startds_are_up(campus))
    yield campus
    for schedd in SCHEDDS:
        campus.attempt("condor_rm", "-name", schedd, "-all")
    until(lambda: [slot["State"] for slot in campus.slots()] == ["Unclaimed"] * SLOTS)
    campus.await_idle_jobs(0)


@pytest.fixture
def negotiate(pool, tmp_path):
    """`negotiate(policy)` starts our daemon in the pool."""
    daemons = []

    def start(policy=""):
        daemons.append(pool.daemon(tmp_path, policy))
        return daemons[-1].start()

    yield start
    for daemon in daemons:
        daemon.stop()
        print(daemon.log)
        assert "Traceback" not in daemon.log
