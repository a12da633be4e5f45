"""Fill Jinja templates. Every value is escaped, so a user's text stays text."""

from functools import cache
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from negotiator.model.wording import duration

_MOST_CHARACTERS = 400


def render(package: str, template: str, **values: object) -> str:
    """Fill a template of the package. It may import `charts.html` from this one."""
    return _environment(package).get_template(template).render(values)


@cache
def style_sheet(package: str, name: str) -> Markup:
    """Return a style sheet of the package, followed by the style of the charts."""
    sheets = files(package) / name, files(__package__) / "charts.css"
    return Markup("".join(sheet.read_text("utf-8") for sheet in sheets))


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package, "."), PackageLoader(__package__, ".")]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"amount": _amount, "duration": duration}
    return environment


def _shown(value: object) -> object:
    """Show None as a dash, and keep a text short and printable."""
    if value is None:
        return "\N{EN DASH}"
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    cut = value[:_MOST_CHARACTERS] + "\N{HORIZONTAL ELLIPSIS}" * (len(value) > _MOST_CHARACTERS)
    return "".join(char if char.isprintable() else "\N{REPLACEMENT CHARACTER}" for char in cut)


def _amount(number: float) -> str:
    return f"{number:,.2f}".rstrip("0").rstrip(".")
