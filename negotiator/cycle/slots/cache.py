"""What a caller that runs cycle after cycle keeps between them."""

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.cycle.ad_cache import AdCache, RecentCache
from negotiator.cycle.jobs.index import JobIndex
from negotiator.cycle.slots.listing import SlotListing
from negotiator.cycle.slots.never import NeverMatchCache
from negotiator.cycle.slots.unlisted import UnlistedClaims
from negotiator.cycle.slots.verdicts import Screening
from negotiator.model.gang.state import GangKey
from policies.policy import Policy


class Cache:
    """Saves work on ads that are the same objects as in the last cycle. It changes no decision.

    It serves one cycle at a time: the next one takes over the tables of the last.
    """

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.slots = SlotListing(policy, policy.negotiator_slot_constraint)
        self.empty_pool = SlotListing(policy)
        self.emptied_slots = AdCache[ClassAd]()
        self.jobs = JobIndex()
        self.claims = UnlistedClaims(policy)
        self.claims_needed = AdCache[tuple[str, ...]]()
        self.screening = Screening()
        self.nevers = NeverMatchCache()
        self.gang_jobs = AdCache[list[tuple[GangKey, ClassAd]] | InputError]()
        self.read_gangs = RecentCache[object]()
        self.fitting_gangs = RecentCache[float]()
        """The gangs known to fit the empty pool, each with the weight that its limits allowed it."""
