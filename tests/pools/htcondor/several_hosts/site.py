"""A pool with two central managers, and a second pool that flocks in. Both use HTCondor's packaged roles."""

from tests.pools.htcondor.private_pool import until
from tests.pools.htcondor.several_hosts.network import PROGRAM

POOL = """
CONDOR_HOST = cm1.example.org, cm2.example.org
UID_DOMAIN = example.org
TRUST_DOMAIN = example.org
"""
CENTRAL_MANAGER = """
use ROLE : get_htcondor_central_manager
DAEMON_LIST = $(DAEMON_LIST) HAD REPLICATION
HAD_USE_SHARED_PORT = true
HAD_LIST = cm1.example.org:9618, cm2.example.org:9618
HAD_USE_PRIMARY = true
HAD_CONTROLLEE = NEGOTIATOR
MASTER_NEGOTIATOR_CONTROLLER = HAD
HAD_USE_REPLICATION = true
REPLICATION_USE_SHARED_PORT = true
REPLICATION_LIST = $(HAD_LIST)
STATE_FILE = $(SPOOL)/Accountantnew.log
"""
ACCESS_POINT = "use ROLE : get_htcondor_submit\n"
EXECUTION_POINT = "use ROLE : get_htcondor_execute\nNUM_CPUS = 6\nMEMORY = 4000\n"
BEHIND_CCB = "CCB_ADDRESS = $(COLLECTOR_HOST)\nPRIVATE_NETWORK_NAME = $(FULL_HOSTNAME)\n"
SECOND_POOL = """
CONDOR_HOST = far.example.org
UID_DOMAIN = far.example.org
use ROLE : get_htcondor_central_manager
use ROLE : Submit
FLOCK_TO = cm1.example.org, cm2.example.org
MIN_FLOCK_LEVEL = 2
# Our negotiator is a stranger here. It gets in by the session that the schedd gives our collector.
ALLOW_READ = *@far.example.org
ALLOW_WRITE = $(ALLOW_READ)
SEC_READ_AUTHENTICATION = REQUIRED
"""
SWITCH = f"""
NEGOTIATOR = {PROGRAM}
NEGOTIATOR_ARGS = "daemon --pool '$(COLLECTOR_HOST)' --policy /etc/condor/condor_config \\
                   --state /var/lib/negotiator --log $(NEGOTIATOR_LOG)"
"""


class Site:
    """`settings` are added on every machine. ap2 has only IPv6, and ap1, ep2 and far have only IPv4."""

    def __init__(self, network, settings=""):
        def add(name, role, **options):
            host = network.add(name, role + POOL + settings, **options)
            host.join("the pool's password")
            return host

        self.managers = [add(name, CENTRAL_MANAGER, versions=(4, 6)) for name in ("cm1", "cm2")]
        self.cm1, self.cm2 = self.managers
        self.ap1 = add("ap1", ACCESS_POINT)
        self.ap2 = add(
            "ap2", ACCESS_POINT + BEHIND_CCB + "ENABLE_IPV4 = false\n", versions=(6,), reachable=False
        )
        self.ep1 = add("ep1", EXECUTION_POINT, versions=(4, 6))
        self.ep2 = add("ep2", EXECUTION_POINT)
        self.far = network.add("far", SECOND_POOL + settings)
        self.far.join("another password")
        self.far.add_token(
            "flock", self.cm1.run("condor_token_create", "-identity", "condor@far.example.org")
        )
        for host in self.managers:
            host.install_negotiator()
            host.run("condor_master")
        for host in self.managers:
            until(lambda host=host: host.file("/var/log/condor/.collector_address").exists())
        for host in network.hosts[2:]:
            host.run("condor_master")
        until(lambda: len(self.cm1.ads("condor_status", attributes="Name")) == 2, 180)
        until(lambda: len(self.cm1.ads("condor_status", "-schedd", attributes="Name")) == 3, 180)
