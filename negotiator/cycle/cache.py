"""What a caller that runs cycle after cycle keeps between them."""

from classads.ad import ClassAd
from negotiator.cycle.listing import Listing
from negotiator.cycle.recall import Recall
from negotiator.cycle.requests import Filed
from policies.policy import Policy


class Cache:
    """Saves work on ads that are the same objects as in the last cycle. It changes no decision.

    It serves one cycle at a time: the next one takes over the tables of the last.
    """

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.slots = Listing(policy, policy.negotiator_slot_constraint)
        self.empty_pool = Listing(policy)
        self.emptied_slots = Recall[ClassAd]()
        self.plain_jobs = Recall[bool]()
        self.filed_jobs = Recall[Filed]()
