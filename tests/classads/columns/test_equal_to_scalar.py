"""Whatever happens to a table, each row of a column is what the scalar evaluator gives for that row.

The cases come from seeded generators: Hypothesis takes too long to draw tables large enough to have groups.
"""

import math
import re
from random import Random

import pytest

from classads.ad import ClassAd
from classads.columns.table import Table
from classads.nodes import Expr
from classads.parser import parse
from classads.scalar import evaluate
from classads.values import UNDEFINED, is_true
from tests.classads.strategies import ARITIES, BINARY_OPERATORS

NAMES = "abcdefg"
SMALL = ["0", "1", "2", "3", "7", "-1", "-4", "1024"]
LARGE = [str(number) for number in (2**31, 2**49, 2**50, 2**50 + 1, 2**53 + 1, 2**63 - 1, -(2**63))]
REALS = ["0.0", "-0.0", "0.5", "1.0", "-2.5", "1e308", "-1e308", "1e-320", 'real("NaN")', 'real("INF")']
STRINGS = ['""', '"a"', '"A"', '"b"', '"1"', '"a,b"', '"c + 1"']
KEYWORDS = ["true", "false", "undefined", "error"]
PALETTES = [
    SMALL,
    SMALL + KEYWORDS,
    SMALL + REALS[:5],
    SMALL + REALS + KEYWORDS,
    SMALL + LARGE,
    KEYWORDS,
    STRINGS,
    SMALL + LARGE + REALS + STRINGS + KEYWORDS + ["{1, 2}", '{"a"}'],
    [str(number) for number in range(-200, 200)],
]
FORMS = [
    *(f"(@ {operator} @)" for operator in BINARY_OPERATORS),
    *["(@ && @ && @)", "(@ || @ || @)", "(@ ? @ : @)", "ifThenElse(@, @, @)", "((@) ?: (@))"] * 3,
    *["(@ + @ - @)", "(@ * @ / @)", "(!(@))", "(-(@))", "(~(@))", "(@ =?= undefined)", "(@ =!= true)"] * 2,
    *["{@, @}", "{@, @}[@]", "[x = @].x", "eval(@)", "countMatches(@, {[a = 1], [b = 2]})", "nothing(@)"],
]
CALLS = [f"{name}({', '.join('@' * count)})" for count, names in ARITIES.items() for name in names.split()]


class Generator:
    """Mostly an attribute refers only to later names, so that circles are the exception."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.palette = self.random.choice(PALETTES)
        self.circular = self.random.random() < 0.2
        self.choices = {name: self._choices(name) for name in NAMES}

    def text(self, depth, names=NAMES):
        choice, chance = self.random.choice, self.random.random()
        if depth and chance < 0.85:
            form = choice(CALLS if chance < 0.15 else FORMS)
            return re.sub("@", lambda _: self.text(self.random.randrange(depth), names), form)
        if self.random.random() < 0.03:
            return choice(["time()", "CurrentTime", "TARGET.CurrentTime", "size(MY)", "size(TARGET)", ".g"])
        return choice(["", "", "MY.", "TARGET."]) + choice(names) if names and chance < 0.7 else "#"

    def filled(self, text, palette=None):
        return parse(re.sub("#", lambda _: self.random.choice(palette or self.palette), text))

    def _choices(self, name):
        """The skeletons that an attribute has in the ads. None leaves it out."""
        later = NAMES if self.circular else NAMES[NAMES.index(name) + 1 :]
        skeletons = [self.text(2, later) for _ in range(self.random.choice([0, 0, 1, 2, 9]))]
        plain = self.random.choice([["#"], ["#", "#", None], [None], ["#"] * 9])
        return skeletons + plain, self.random.choice([self.palette, *PALETTES])

    def attribute(self, name):
        skeletons, palette = self.choices[name]
        skeleton = self.random.choice(skeletons)
        return skeleton and self.filled(skeleton, palette)

    def ad(self):
        attributes = {name: expr for name in NAMES if (expr := self.attribute(name))}
        if self.random.random() < 0.004:
            attributes[self.random.choice(["Target", "My", "CurrentTime"])] = parse("[a = 5]")
        return ClassAd(attributes)


def exactly(value):
    return [exactly(item) for item in value] if isinstance(value, list) else repr(value)


class Trial:
    """A table beside a plain model of it."""

    def __init__(self, seed):
        self.make = Generator(seed)
        self.random = self.make.random
        self.now = 5
        self.begin([self.make.ad() for _ in range(self.random.choice([1, 3, 20, 45, 70, 300]))])
        self.table = Table(self.ads, self.now)
        self.others = [None, *(self.make.ad() for _ in range(3))]
        self.questions = [
            *self.random.sample(NAMES, 2),
            *(self.make.filled(self.make.text(4)) for _ in range(4)),
        ]

    def begin(self, ads):
        self.originals, self.ads, self.laid = ads, list(ads), [{} for _ in ads]

    def update(self, names=NAMES):
        row, name = self.random.randrange(len(self.ads)), self.random.choice(names)
        changes = {name: self.make.attribute(name) or 7}
        self.table.update(row, changes)
        self.ads[row] = self.ads[row].updated(changes)
        self.laid[row].pop(name, None)

    def overlay(self):
        name = self.random.choice(NAMES)
        values = [self.make.attribute(name) or 2.5 for _ in range(2)]
        codes = [self.random.randrange(-1, 2) for _ in self.ads]
        self.table.overlay(name, codes, values)
        for laid, code in zip(self.laid, codes, strict=True):
            if code >= 0:
                laid[name] = values[code]

    def advance(self):
        ads = list(self.originals)
        if self.random.random() < 0.7:
            ads.pop(self.random.randrange(len(ads)))
            for _ in range(self.random.randint(1, 2)):
                ads.insert(self.random.randint(0, len(ads)), self.make.ad())
        self.now += self.random.randrange(2)
        self.table.advance(ads, self.now)
        self.begin(ads)

    def scalar(self, question, other, from_other):
        for ad in map(ClassAd.updated, self.ads, self.laid):
            if from_other:
                yield evaluate(question, other, ad, self.now)
            elif isinstance(question, Expr):
                yield evaluate(question, ad, other, self.now)
            else:
                yield evaluate(parse(question), ad, other, self.now) if question in ad else UNDEFINED

    def check(self):
        question, other = self.random.choice(self.questions), self.random.choice(self.others)
        from_other = other is not None and isinstance(question, Expr) and self.random.random() < 0.5
        reads = set()
        if from_other:
            column = self.table.evaluate_from(other, question, reads)
        else:
            ask = self.table.evaluate if isinstance(question, Expr) else self.table.attribute
            column = ask(question, other, reads)
        expected = list(self.scalar(question, other, from_other))
        assert_holds(column, expected, f"{question} against {other}")
        if other is not None and "size(" not in str([question, other, self.make.choices]):
            twin = self.make.ad().without(*reads).updated(other.projected(reads))
            assert exactly(list(self.scalar(question, twin, from_other))) == exactly(expected)

    def follow(self):
        other, changing = self.random.choice(self.others[1:]), self.random.sample(NAMES, 2)
        question, reads = self.random.choice(self.questions), set()
        from_other = isinstance(question, Expr) and self.random.random() < 0.5
        row_evaluator = self.table.row_evaluator(other, [name.lower() for name in changing], reads)
        if from_other:
            self.table.evaluate_from(other, question)
            reader = row_evaluator.evaluate_from(question)
        elif isinstance(question, Expr):
            self.table.evaluate(question, other)
            reader = row_evaluator.evaluate(question)
        else:
            self.table.attribute(question, other)
            reader = row_evaluator.attribute(question.lower())
        for _ in range(3):
            self.update(changing)
            expected = exactly(list(self.scalar(question, other, from_other)))
            assert exactly(list(map(reader, range(len(self.ads))))) == expected, f"{question} against {other}"
        if "size(" not in str([question, other, self.make.choices]):
            twin = self.make.ad().without(*reads).updated(other.projected(reads))
            assert exactly(list(self.scalar(question, twin, from_other))) == expected


def assert_holds(column, expected, context):
    assert exactly([column.value(row) for row in range(len(expected))]) == exactly(expected), context
    codes, values = column.codes()
    assert exactly([values[code] for code in codes]) == exactly(expected), context
    assert sorted(set(codes.tolist())) == list(range(len(values))), context
    assert column.is_true().tolist() == list(map(is_true, expected)), context
    numbers = [float(value) if isinstance(value, (int, float)) else -math.pi for value in expected]
    assert exactly(column.numbers(-math.pi).tolist()) == exactly(numbers), context


def run_trial(seed):
    trial = Trial(seed)
    steps = [trial.check] * 11 + [trial.update] * 5
    steps += [trial.overlay, trial.advance, trial.follow]
    for _ in range(60 if len(trial.ads) < 100 else 15):
        trial.random.choice(steps)()
    assert [trial.table.ad(row) for row in range(len(trial.ads))] == list(
        map(ClassAd.updated, trial.ads, trial.laid)
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("first_seed", range(0, 120, 10))
def test_columns_equal_scalars_through_updates_overlays_and_cycles(first_seed):
    for seed in range(first_seed, first_seed + 10):
        run_trial(seed)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "palette",
    [
        SMALL,
        SMALL + REALS + KEYWORDS,
        SMALL + LARGE[:3],
        LARGE + REALS,
        KEYWORDS,
        STRINGS + SMALL[:2] + KEYWORDS,
    ],
)
def test_every_operator_on_every_pair_of_values(palette):
    values = [evaluate(parse(text)) for text in palette]
    ads = [ClassAd({"a": a, "b": b}) for a in values for b in values]
    table = Table(ads, now=0)
    texts = [f"{operator}a" for operator in "+-!~"]
    for operator in sorted(set(BINARY_OPERATORS)):
        texts += [f"a {operator} b", f"(a {operator} b) * 1.0", f"(a < b) {operator} b"]
        texts += [form.format(operator, text) for text in palette[::3] for form in ("a {} {}", "{1} {0} b")]
    for expr in map(parse, texts):
        assert_holds(table.evaluate(expr), [evaluate(expr, ad) for ad in ads], str(expr))
