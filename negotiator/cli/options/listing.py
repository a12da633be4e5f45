"""The output options of queries, such as `-long`, `-json` and `-af`."""

from collections.abc import Iterable, Sequence

import click

from classads.ad import ClassAd
from negotiator.cli.options.common import json_option, long_option, option_group
from negotiator.cli.options.spelling import WordsOption
from negotiator.cli.terminal import emit
from negotiator.cli.views.fields import AutoFormat, formatted, is_attribute


class ListingOptions:
    """The output options that the user gave. It is false if there are none: the command prints its table."""

    def __init__(
        self,
        form: str | None,
        as_json: bool,
        as_xml: bool,
        attributes: Sequence[str],
        autoformat: Sequence[str],
        formats: Sequence[tuple[str, str]],
    ) -> None:
        if as_json and as_xml:
            raise click.UsageError("Choose one of --json and --xml.")
        self._attributes = [name for names in attributes for name in names.replace(",", " ").split()]
        self._autoformat = AutoFormat.from_words(autoformat)
        self._formats = formats
        self._expressions = [*self._autoformat.expressions, *(expression for _, expression in formats)]
        if not form and attributes and not self._expressions:
            form = "long"
        self._ad_format = "json" if as_json else "xml" if as_xml else form

    @property
    def is_json(self) -> bool:
        return self._ad_format == "json"

    def __bool__(self) -> bool:
        return bool(self._ad_format or self._expressions)

    def values(self, table_attributes: Iterable[str]) -> dict[str, str] | None:
        """Return the expressions for the daemon to evaluate, or None if whole ads are needed."""
        if not self:
            return {name: name for name in table_attributes}
        raw = self._formats or "r" in self._autoformat.modifiers
        if self._ad_format or raw or not all(map(is_attribute, self._expressions)):
            return None
        return {name: name for name in ("ClusterId", "ProcId", "Machine", "Name", *self._expressions)}

    def show(self, ads: Sequence[ClassAd]) -> None:
        if not self._ad_format:
            emit(self._fields(ads))
            return
        if kept := [*self._attributes, *self._expressions]:
            ads = [ad.projected(kept) for ad in ads]
        emit_ads(ads, self._ad_format)

    def _fields(self, ads: Sequence[ClassAd]) -> str:
        starts = ["".join(formatted(*pair, ad) for pair in self._formats) for ad in ads]
        if not self._autoformat.expressions:
            return "".join(starts)
        records = self._autoformat.records(ads)
        headings = [""] * (len(records) - len(ads))
        return "".join(start + record for start, record in zip(headings + starts, records, strict=True))


def emit_ads(ads: Sequence[ClassAd], form: str) -> None:
    """Print ads in a format. No ads in JSON is an empty array, where HTCondor's tools print nothing."""
    from classads.formats.writing import write

    emit(write(ads, form) if ads or form != "json" else "[]\n")


listing_options = option_group(
    "listing",
    ListingOptions,
    long_option,
    json_option,
    click.option("--xml", "as_xml", is_flag=True, help="Print XML."),
    click.option(
        "--attributes", metavar="A,B", multiple=True, help="Keep only these attributes of whole ads."
    ),
    click.option(
        "--autoformat",
        "--af",
        cls=WordsOption,
        metavar="EXPR...",
        multiple=True,
        help="Print these values. Modifiers follow a colon (-af:jh): j job id, l labels, h headings, "
        "V quoted, r unevaluated, `,` commas, t tabs, n a line each, g a blank line between ads.",
    ),
    click.option(
        "--format",
        "-f",
        "formats",
        metavar="PATTERN EXPR",
        nargs=2,
        multiple=True,
        help="Print a value through a printf pattern.",
    ),
)
