"""Words for writing a simulation as a scenario. Times count from the start."""

from classads.ad import ClassAd
from negotiator.simulation.simulator import Simulator
from negotiator.workloads.numbering import numbered
from negotiator.workloads.traces.trace import Trace
from policies.loading import load_text

START = 1_800_000_000
ONE_SLOT = "NUM_CPUS = 1\nNUM_SLOTS_TYPE_1 = 1\n"
SPONSORED = 'RANK = TARGET.Owner == "cms"\nALLOW_PSLOT_PREEMPTION = true\n'


def static(count):
    return f"NUM_CPUS = {count}\nNUM_SLOTS_TYPE_1 = {count}\n"


def job(owner, at, runs, more=""):
    return ClassAd(f'[ Owner = "{owner}"; QDate = {START + at}; SimulatedRuntime = {runs}; {more} ]')


def gang(owner, at, runs, more):
    return job(owner, at, runs, f'MyType = "Gang"; {more}')


def simulate(policy, *ads, slots=None):
    return Simulator(Trace(tuple(numbered(ads, 1))), slots, load_text(policy)).run("test")


def stays(run, vo):
    """When each run of the VO's jobs began and ended."""
    return sorted((each.began_at - START, each.ended_at - START) for each in run.job_runs if each.vo == vo)
