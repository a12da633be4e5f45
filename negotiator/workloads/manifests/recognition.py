"""Tell a manifest from ads and submit files, without loading a YAML parser."""

import re

_OPENING = re.compile(
    r"""(?> [ \t]*+ (?: (?: \# | % | ---(?![ \t]*+[^\s\#]) ) [^\n]*+ )? \n )*+ (?:---)? \s*+
        (?: (?P<flow> \[?\s*+\{ ) | (?:-\s++)? ["']?[\w.-]++["']? [ \t]*+ :(?:\s|\Z) )""",
    re.VERBOSE,
)
_BLOCK_KEY = re.compile(r"""^[ \t-]*+["']?(?:apiVersion|kind)["']?[ \t]*+:""", re.MULTILINE | re.IGNORECASE)
# An ad in JSON may well have a `Kind`.
_FLOW_KEY = re.compile(r"""[{,\s]["']?apiVersion["']?\s*+:""")


def is_manifest(head: str) -> bool:
    """Return whether the start of a file is YAML or JSON that describes Kubernetes objects."""
    opening = _OPENING.match(head)
    return bool(opening and (_FLOW_KEY if opening["flow"] else _BLOCK_KEY).search(head))
