"""Before 3.11.5, Python matches `(?:...)*+` wrongly, and Debian 12 has 3.11.2. `(?>...)*+` is safe."""

import importlib
import pkgutil
import re
from re import _parser

PACKAGES = ("classads", "policies", "negotiator")
SAFE = {"ATOMIC_GROUP", "LITERAL", "NOT_LITERAL", "IN", "ANY"}


def parts(value):
    if isinstance(value, list | tuple | _parser.SubPattern):
        yield value
        for item in value:
            yield from parts(item)
    elif isinstance(value, re.Pattern):
        yield value


def is_portable(pattern):
    nodes = parts(_parser.parse(pattern.pattern, pattern.flags))
    bodies = [node[1][2] for node in nodes if len(node) == 2 and node[0] is _parser.POSSESSIVE_REPEAT]
    return all(len(body) == 1 and body[0][0].name in SAFE for body in bodies)


def test_every_group_that_repeats_possessively_is_atomic():
    names = [
        module.name
        for package in PACKAGES
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
        if not module.name.endswith("__main__")
    ]
    values = [list(vars(importlib.import_module(name)).values()) for name in names]
    patterns = [value for value in parts(values) if isinstance(value, re.Pattern)]

    assert patterns and not is_portable(re.compile("x|(?:ab?c)*+"))
    assert [pattern.pattern for pattern in patterns if not is_portable(pattern)] == []
