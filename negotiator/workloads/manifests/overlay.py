"""Lays one part of a manifest over another, as an operator does with a template and its patches."""

from collections.abc import Mapping, Sequence

from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.parsing import LocatedValue

Patch = Field | str | Mapping[str, "Patch"] | Sequence["Patch"]
"""Fields of the manifest, perhaps arranged in a new shape."""


def overlaid(base: Field, *patches: Patch) -> Field:
    """Return `base` with the patches merged in, by Kubernetes' strategic merge.

    Mappings merge by key, lists of named items by name, and anything else is replaced. The result takes the
    place of its parts: it is the result that gets warnings about unread fields.
    """
    value = LocatedValue(base.value.content, base.value.line)
    base.ignore()
    for patch in patches:
        value = _merged(value, _value_of(patch, value.line))
    result = Field(value, base.path, base.source)
    base.source.overlays.append(result)
    return result


def _value_of(patch: Patch, line: int) -> LocatedValue:
    if isinstance(patch, Field):
        return LocatedValue(patch.ignore().value.content, patch.value.line)
    if isinstance(patch, str):
        return LocatedValue(patch, line)
    if isinstance(patch, Mapping):
        return LocatedValue({key: _value_of(part, line) for key, part in patch.items()}, line)
    return LocatedValue([_value_of(part, line) for part in patch], line)


def _merged(base: LocatedValue, patch: LocatedValue) -> LocatedValue:
    old, new = base.content, patch.content
    if isinstance(old, dict) and isinstance(new, dict):
        changed = {key: _merged(old[key], value) if key in old else value for key, value in new.items()}
        return LocatedValue(old | changed, base.line)
    if isinstance(old, list) and isinstance(new, list) and all(map(_name_of, (*old, *new))):
        named = {_name_of(item): item for item in old}
        for item in new:
            name = _name_of(item)
            named[name] = _merged(named[name], item) if name in named else item
        return LocatedValue(list(named.values()), base.line)
    return base if new is None else patch


def _name_of(item: LocatedValue) -> str | None:
    name = item.content.get("name") if isinstance(item.content, dict) else None
    return name.content if name and isinstance(name.content, str) else None
