"""Submitters' priorities, from Accounting ads or from JSON that is keyed by submitter."""

import json
import math
import re
from collections.abc import Mapping

from classads.ad import ClassAd
from classads.errors import InputError
from classads.files import FilePath, display_name, read_text
from classads.formats.reading import read_ads
from negotiator.model.memory import BEST_PRIORITY, Account

_COMMENT_LINE = re.compile(r"^[ \t]*+(?:#|//).*", re.MULTILINE)
_KEYED_JSON = re.compile(r'\s*\{\s*(?:\}|"[^"]*"\s*:\s*\{)')
_SETTINGS = ("priority", "factor", "ceiling", "floor")
_EXAMPLE = '{"alice@example.org": {"priority": 2.5, "factor": 1000}}'
_HOW_TO_SAVE = "save them with `condor_userprio -allusers -long -modular`"
_USUAL_FACTOR = 1000.0


def read_priorities(path: FilePath) -> dict[str, Account]:
    """Return each submitter's account as the file states it. The accounts have no timestamp, so they do not
    decay.
    """
    source, text = display_name(path), read_text(path)
    try:
        if _KEYED_JSON.match(bare := _COMMENT_LINE.sub("", text)):
            return {name: _from_json(name, settings) for name, settings in json.loads(bare).items()}
        return accounts_from_ads([ad for ad in read_ads(text, source=source) if ad])
    except json.JSONDecodeError as error:
        raise InputError(
            f"bad JSON: {error.msg}", file=source, line=error.lineno, column=error.colno
        ) from None
    except (RecursionError, OverflowError, ValueError):
        raise InputError("a value is too large, or nested too deeply", file=source) from None
    except InputError as error:
        error.file = error.file or source
        raise


def _from_json(name: str, given: object) -> Account:
    if not isinstance(given, dict):
        raise InputError(f"{name} has no object of settings", fix=f"write it like {_EXAMPLE}")
    settings = {key.lower(): value for key, value in given.items()}
    if settings.get("ceiling", 0) is None:
        del settings["ceiling"]
    if unknown := settings.keys() - set(_SETTINGS):
        raise InputError(
            f"{name} has the unknown setting {min(unknown)!r}", fix=f"use {', '.join(_SETTINGS)}"
        )
    return _account(name, {key: _number(name, key, value) for key, value in settings.items()})


def accounts_from_ads(ads: list[ClassAd]) -> dict[str, Account]:
    """Return the accounts in these Accounting ads. Other ads are skipped, since a collector's dump mixes
    them in.
    """
    accounting = [ad for ad in ads if ad.string("MyType", "Accounting").lower() == "accounting"]
    if ads and not accounting:
        raise InputError("there is no Accounting ad here", fix=_HOW_TO_SAVE)
    return dict(_from_ad(ad) for ad in accounting if not ad.flag("IsAccountingGroup"))


def _from_ad(ad: ClassAd) -> tuple[str, Account]:
    name = ad.string("Name")
    if name is None or "Priority" not in ad:
        raise InputError("an Accounting ad needs a Name and a Priority", fix=_HOW_TO_SAVE)
    attributes = dict(zip(_SETTINGS, ("Priority", "PriorityFactor", "Ceiling", "Floor"), strict=True))
    settings = {key: _number(name, given, ad[given]) for key, given in attributes.items() if given in ad}
    # An ad has the effective priority. Without its factor, the usual one keeps that as it is.
    settings["priority"] /= settings.setdefault("factor", _USUAL_FACTOR) or 1
    return name, _account(name, settings)


def _account(name: str, settings: Mapping[str, float]) -> Account:
    for key in ("factor", "priority"):
        if settings.get(key, 1) <= 0:
            raise InputError(f"the {key} of {name} must be above zero")
    ceiling = settings.get("ceiling", -1)
    return Account(
        real_priority=settings.get("priority", BEST_PRIORITY),
        factor=settings.get("factor"),
        ceiling=None if ceiling < 0 else ceiling,
        floor=max(0.0, settings.get("floor", 0.0)),
    )


def _number(name: str, key: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise InputError(f"the {key} of {name} is not a number")
    return float(value)
