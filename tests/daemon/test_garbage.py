import gc
import weakref

from classads.garbage import without_collection
from negotiator.daemon.garbage import GarbageCollector


class Loop:
    def __init__(self):
        self.itself = self


def test_a_cycles_garbage_goes_with_it_and_what_was_spared_goes_within_ten():
    garbage_collector = GarbageCollector()
    with garbage_collector.after_cycle():
        spared = weakref.ref(Loop())
        garbage_collector.spare()
        left_behind = weakref.ref(Loop())
    assert left_behind() is None
    assert spared() is not None

    for _ in range(9):
        with garbage_collector.after_cycle():
            garbage_collector.spare()
    assert spared() is None


def test_collection_resumes_when_the_last_of_overlapping_pauses_ends():
    first, second = without_collection(), without_collection()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert not gc.isenabled()
    assert gc.isenabled()
