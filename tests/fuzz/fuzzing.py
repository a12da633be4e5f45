"""Seeded damage, and a runner that lists each distinct crash or hang with the input that caused it.

NEGOTIATOR_FUZZ=20 runs twenty times as many cases, and NEGOTIATOR_FUZZ_SEED other ones.
"""

import json
import os
import random
import re
import signal
import traceback

import pytest

from classads.errors import InputError

_SCALE = float(os.environ.get("NEGOTIATOR_FUZZ", "1"))
_SEED = os.environ.get("NEGOTIATOR_FUZZ_SEED", "")
_CPU_SECONDS = 30
_TOKEN = re.compile(r'"[^"\n]*"|[\w.]+|\s+|.', re.DOTALL)
_NUMBER = re.compile(r"[\d.]+")
_NUMBERS = ("0", "-1", "0.5", "1e308", "1e999", "1e-320", "nan", "inf", str(2**31), str(2**63), "9" * 5000)
_PIECES = (
    *"()[]{}<>\"'\\$#%&*,.:;=?@!|-+/ \t\n",
    *("", "\\\n", "\n\n", "$(", "$$(", "/*", "\x1b[2J", "\udcff", "é", "²", "٣", "İ", "\u2028", "\x0c"),
    *("null", "true", "undefined", "[]", "{}", '""', "(" * 500, "[" * 2000, "x" * 5000),
    *_NUMBERS,
)


class Hang(BaseException):
    """Not an Exception, so that nothing under test can swallow it."""


def damaged(text, rng):
    """The text after one to three slips: a word lost, doubled, moved or replaced, or the end cut off."""
    tokens = _TOKEN.findall(text) or [""]
    for _ in range(rng.choice([1, 1, 2, 3])):
        at = rng.randrange(len(tokens))
        numbers = [place for place, token in enumerate(tokens) if _NUMBER.fullmatch(token)]
        match rng.randrange(10):
            case 0:
                del tokens[at + 1 :]
            case 1:
                tokens[at:at] = tokens[at : at + rng.randint(1, 20)]
            case 2 | 3:
                tokens[at] = rng.choice(tokens)
            case 4 | 5 if numbers:
                tokens[rng.choice(numbers)] = rng.choice(_NUMBERS)
            case 6:
                tokens.insert(at, rng.choice(_PIECES))
            case _:
                tokens[at] = rng.choice(_PIECES)
    return "".join(tokens)


def damaged_bytes(data, rng):
    at = rng.randrange(len(data))
    noise = rng.choice([b"", b"\0", b"\xff" * 8, b"\x7f", rng.randbytes(rng.randint(1, 9))])
    return data[:at] + noise + data[at + rng.choice([0, len(noise), len(noise), 8, len(data)]) :]


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def fuzz(cases, make, use, refusal=InputError):
    """Call `use(make(rng))` many times. Each call must return or raise `refusal`, and some must return."""
    faults, accepted = {}, 0
    previous = signal.signal(signal.SIGPROF, _interrupt)
    for number in range(int(cases * _SCALE)):
        case = make(random.Random(f"{_SEED}:{number}"))
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
        try:
            use(case)
            accepted += 1
        except refusal as error:
            assert str(error)
        except (Exception, Hang, pytest.fail.Exception) as error:
            frames = traceback.extract_tb(error.__traceback__)[-4:]
            story = f"{''.join(traceback.format_list(frames))}{error!r:.400}\non {_shortened(repr(case))}"
            faults.setdefault((type(error), frames[-1].filename, frames[-1].lineno), story)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, previous)
    if faults:
        pytest.fail("\n\n".join(faults.values()), pytrace=False)
    assert accepted


def _interrupt(*_):
    raise Hang(f"no answer after {_CPU_SECONDS} s of CPU time")


def _shortened(text):
    return re.sub(r"(.)\1{30,}", lambda run: f"<{len(run[0])} of {run[1]}>", text)[:1500]
