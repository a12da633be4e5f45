"""A collector and a schedd in memory. They answer as the real ones do, through the real wire encoding."""

from collections import defaultdict
from itertools import groupby

from classads.ad import ClassAd
from classads.nodes import Reference, Select, walk
from classads.scalar import evaluate
from negotiator.model.jobs import id_order, is_idle, job_id
from negotiator.pools.htcondor.cedar.messages import MessageReader, MessageWriter
from negotiator.pools.htcondor.peers.collector import CLAIMS, SLOTS, SUBMITTERS, Collector
from negotiator.pools.htcondor.peers.schedd import Schedd
from negotiator.pools.htcondor.query import queue_reader
from negotiator.pools.htcondor.query.autoclusters import urgency
from negotiator.pools.htcondor.settings import PoolSettings
from policies.loading import load_text

SCHEDD_ADDRESS = "<10.0.0.1:9618>"


def as_served(ad, names):
    """As a daemon projects: these attributes, and those of the same ad that they refer to."""
    kept, fresh = set(), {name.lower() for name in names}
    while fresh := {name for name in fresh - kept if name in ad}:
        kept |= fresh
        nodes = (node for name in fresh for node in walk(ad.expr(name)))
        fresh = {node.key for node in nodes if isinstance(node, Reference | Select)}
    return ad.projected(sorted(kept)) if names else ad


def on_the_wire(ads):
    message = MessageWriter(sized=True)
    for ad in ads:
        message.integer(1).ad(ad)
    return MessageReader(bytes(message.integer(0)), iter(()), sized=True).listed_ads()


def _selected(ads, constraint):
    return [ad for ad in ads if constraint is None or evaluate(constraint, ad) is True]


class MemoryCollector(Collector):
    """`tables` holds its ads by name and address. `before_query` is called as each query arrives."""

    def __init__(self, policy="", tables=None):
        super().__init__("127.0.0.1", PoolSettings(load_text(policy)))
        self.tables = tables or {query.command: {} for query in (SLOTS, CLAIMS, SUBMITTERS)}
        self.before_query = lambda query: None
        self.served = []

    def advertise(self, slot, claim_id="id"):
        key = slot["Name"], slot.get("MyAddress")
        self.tables[SLOTS.command][key] = slot
        private = slot.projected(("Name", "MyAddress", "LastHeardFrom"))
        self.tables[CLAIMS.command][key] = private.updated({"ClaimId": claim_id})

    def invalidate(self, key):
        for query in (SLOTS, CLAIMS):
            self.tables[query.command].pop(key, None)

    def advertise_submitter(self, name, idle_jobs, **more):
        ad = {"Name": name, "ScheddName": "ap", "ScheddIpAddr": SCHEDD_ADDRESS, "IdleJobs": idle_jobs}
        self.tables[SUBMITTERS.command][name] = ClassAd(ad | more)

    def ask(self, query, read):
        self.before_query(query)
        ads = _selected(list(self.tables.get(query.command, {}).values()), query.constraint)
        ads = [as_served(ad, query.names) for ad in ads[: query.most or None]]
        self.served.append((query, ads))
        return list(map(read, on_the_wire(ads)))


class MemorySchedd:
    """It offers at most `most` jobs of a submitter. `significant` overrides what a negotiator tells it."""

    def __init__(self, monkeypatch, collector, jobs, *, most=10**6, significant=None):
        self.jobs = [job.updated({"GlobalJobId": f"ap#{job_id(job)}#0"}) for job in jobs]
        self.changes_to_requests = {}
        self.is_busy = False  # then it keeps its old requests when it learns of new significant attributes
        self.asked_for, self.queries, self.single_ads_sent = [], [], 0
        self._most, self._fixed = most, significant
        self._significant, self._autoclusters = {"requirements", "rank"}, {}
        for name, own in groupby(sorted(self.jobs, key=_submitter), _submitter):
            collector.advertise_submitter(name, sum(map(is_idle, own)))
        stand_in = self

        class Connection(Schedd):
            def requests(self, submitters, read):
                significant = self._significant.split(",")
                return {it: list(map(read, stand_in._requests(it.name, significant))) for it in submitters}

            def _query(self, constraint, read, **query):
                return list(map(read, on_the_wire(stand_in._answer(constraint, query))))

        self.connection = Connection(SCHEDD_ADDRESS, collector.site)
        monkeypatch.setattr(queue_reader, "Schedd", Connection)

    def _requests(self, submitter, significant):
        self.asked_for.append(submitter)
        if not self.is_busy:
            self._significant |= set(self._fixed or significant)
        self.jobs = list(map(self._in_autocluster, self.jobs))
        own = [job for job in self.jobs if is_idle(job) and _submitter(job) == submitter]
        own.sort(key=lambda job: (urgency(job), id_order(job_id(job))))
        requests, sent = (
            [],
            {*self._significant, "Owner", "ClusterId", "ProcId", "GlobalJobId", "AutoClusterId"},
        )
        for _, run in groupby(own[: self._most], lambda job: job["AutoClusterId"]):
            first, *others = run
            count = {"_condor_RESOURCE_COUNT": 1 + len(others)}
            requests.append(as_served(first, sent).updated(count | self.changes_to_requests))
        if self.is_busy:
            requests, self.jobs = (
                [ad.without("AutoClusterId") for ad in ads] for ads in (requests, self.jobs)
            )
        return on_the_wire(requests)

    def _in_autocluster(self, job):
        number = self._autoclusters.setdefault(as_served(job, self._significant), len(self._autoclusters))
        listed = ",".join(sorted(self._significant, key=lambda name: name == "requirements"))
        return job.updated({"AutoClusterId": number, "AutoClusterAttrs": listed})

    def _answer(self, constraint, query):
        self.queries.append(query)
        if query.get("QueryDefaultAutocluster"):
            ads = (ad.updated({"AutoClusterId": number}) for ad, number in self._autoclusters.items())
            return _selected(ads, constraint)
        jobs, names = _selected(self.jobs, constraint), query["Projection"].split()
        if not query.get("ProjectionIsGroupBy"):
            jobs = jobs[: query.get("LimitResults")]
            self.single_ads_sent += len(jobs)
            return [as_served(job, names) for job in jobs]
        groups = defaultdict(list)
        for job in jobs:
            groups[as_served(job, names)].append(job_id(job))
        listed = (
            ad.updated({"JobIds": " ".join(sorted(ids, key=id_order)), "JobCount": len(ids), "Id": number})
            for number, (ad, ids) in enumerate(groups.items())
        )
        return _selected(listed, constraint)


def _submitter(job):
    return f"{job.string('AccountingGroup') or job['Owner']}@example.org"
