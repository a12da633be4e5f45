"""One gang's queue under the rules, with no daemon: the test places, stops and ends the members."""

from classads.ad import ClassAd
from negotiator.model.jobs import JobStatus, job_key
from negotiator.pools.gang_controller import scaling
from negotiator.pools.gang_controller.failures import replaced_if_lost, to_stop
from negotiator.pools.gang_controller.record import ControllerRecord
from negotiator.pools.gang_controller.reports import with_report
from negotiator.pools.gang_controller.rules import apply_rules
from negotiator.pools.gang_controller.starting import free_to_start
from negotiator.pools.gang_controller.state import GangState, departure_of
from negotiator.pools.gang_controller.status import describe
from negotiator.pools.gang_controller.variables import GangVariables
from negotiator.pools.schedd import job_states
from negotiator.pools.schedd.callers import Caller
from negotiator.pools.schedd.endings import JobExit
from negotiator.pools.schedd.job_states import GATED, status_of
from negotiator.pools.schedd.submission import Submission
from negotiator.store.documents import from_json, to_json


def gang_ad(attributes):
    return ClassAd(f'[ MyType = "Gang"; Name = "g"; {attributes} ]')


class Gang:
    """Members go by `ProcId`. The record is stored and read back at each step, as across a restart."""

    def __init__(self, *ads):
        ads = [gang_ad(ad) if isinstance(ad, str) else ad for ad in ads]
        self.now, self.record, self.gone, self.told = 1000, ControllerRecord(), {}, {}
        submission = Submission(Caller(1, "ann"), "example.org", "here", None, self.now)
        self.jobs = {job["ProcId"]: job for job in submission.jobs(ads, lambda: 7)}
        self.wait(0)

    def having(self, status):
        return [proc for proc, job in self.jobs.items() if status_of(job) is status]

    @property
    def running(self):
        return [proc for proc in self.having(JobStatus.RUNNING) if GATED not in self.jobs[proc]]

    @property
    def outcomes(self):
        return {proc: job["Outcome"] for proc, job in self.gone.items()}

    def place(self, *procs):
        for proc in procs or self.having(JobStatus.IDLE):
            self.jobs[proc] = self.jobs[proc].updated(
                {"JobStatus": 2, "RemoteHost": f"s@n{proc}", GATED: True}
            )
        return self.wait(0)

    def lose(self, proc):
        self.jobs[proc] = job_states.vacated(self.jobs[proc], "its node went", self.now)
        return self.wait(0)

    def hold(self, proc):
        self.jobs[proc] = job_states.held(self.jobs[proc], job_states.HoldReason("by hand", 1), self.now)
        return self.wait(0)

    def end(self, proc, code=0):
        job = self.gone[proc] = job_states.completed(
            self.jobs.pop(proc).updated({"ExitCode": code}), self.now
        )
        self.record.departures[f"7.{proc}"] = departure_of(job)
        return self.wait(0)

    def die(self, proc, code=1, signal=None):
        """End a member's process. If it is to run again, it waits on its slot."""
        job = self.jobs[proc]
        ended = job_states.exited(job, JobExit(job_key(job), None if signal else code, signal))
        if again := replaced_if_lost(ended, self.now):
            self.jobs[proc] = job_states.placed_again(again, job, self.now)
            return self.wait(0)
        self.jobs[proc] = ended
        return self.end(proc, code)

    def stop(self, *procs):
        for proc in procs:
            self.jobs[proc] = job_states.placed_again(self.jobs[proc], self.jobs[proc], self.now)
        return self.wait(0)

    def remove(self, proc):
        del self.jobs[proc]
        return self.wait(0)

    def report(self, proc, **values):
        self.jobs[proc] = with_report(self.jobs[proc], ClassAd(values))
        return self.wait(0)

    def scale(self, role, replicas):
        state = self._state()
        chosen = scaling.role_to_scale(state.gang, role)
        return self.update(scaling.scaled(scaling.gang_ad_of(state), chosen, replicas))

    def update(self, ad):
        state = self._state()
        scaling.reshape(state, gang_ad(ad) if isinstance(ad, str) else ad)
        self._take(state)
        return self.wait(0)

    def wait(self, seconds):
        self.now += seconds
        while self.jobs:
            state = self._state()
            apply_rules(state)
            self.life = describe(state, "ann")
            self.stopping = {it.ad["ProcId"]: "kill" if late else "terminate" for it, late in to_stop(state)}
            for member in [] if state.changed else list(free_to_start(state)):
                self.told[member.ad["ProcId"]] = GangVariables(state, {}).of(member)
                state.put(job_states.launched(member.ad, self.now, advertised=False))
            if not self._take(state):
                break
        return self

    def _state(self):
        return GangState(list(self.jobs.values()), self.record, self.now)

    def _take(self, state):
        self.record = from_json(to_json(state.record), ControllerRecord)
        self.jobs.update({job["ProcId"]: job for job in state.changed.values()})
        self.gone.update({proc: self.jobs.pop(proc) for proc in self.having(JobStatus.REMOVED)})
        return bool(state.changed)
