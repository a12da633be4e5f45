from random import Random

from negotiator.model.changes import ListChanges


def test_the_changes_are_those_between_the_sets_of_objects():
    rng, changes, items = Random(1), ListChanges(), [object() for _ in range(260)]
    before = set()
    for _ in range(300):
        gone, new = changes.update(items)

        assert (set(gone), new) == (
            before - set(items),
            [it for it in dict.fromkeys(items) if it not in before],
        )
        before, items = set(items), list(dict.fromkeys(items)) if rng.random() < 0.5 else items.copy()
        for _ in range(rng.choice((0, 1, 2, 30))):
            start, twice = rng.randrange(len(items)), rng.choice(items)
            items[start : start + rng.randrange(2)] = rng.choices(([], [object()], [twice]), (12, 12, 1))[0]
