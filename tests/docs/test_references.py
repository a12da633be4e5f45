"""What the manual points to exists, and what it lists is all that there is."""

import inspect
import re
from importlib import import_module

import pytest

from negotiator import Client
from negotiator.daemon.http.server import ROUTES
from tests.docs.manual import FENCED, PAGES, ROOT, text_of

SOURCE_PATH = re.compile(r"(?<![\w/.$-])(?:\.ci|classads|docs|examples|negotiator|policies|tests)/[\w/.-]*\w")


def prose_of(page):
    return FENCED.sub("", text_of(page))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def section(page, heading):
    return text_of(page).partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page))
    assert [link for link in links if not leads_somewhere(link)] == []


@pytest.mark.parametrize("page", PAGES)
def test_paths_and_modules_exist(page):
    text = text_of(page)
    assert [path for path in SOURCE_PATH.findall(text) if not (ROOT / path).exists()] == []
    modules = [ROOT / name.replace(".", "/") for name in re.findall(r"python -m (\w+\.[\w.]+)", text)]
    assert [path for path in modules if not (path.is_dir() or path.with_suffix(".py").exists())] == []


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"]({page})" not in text_of("README.md")] == []


@pytest.mark.parametrize("package", ["classads", "policies", "negotiator"])
def test_the_python_page_lists_exactly_the_public_names(package):
    table = section("docs/users/python.md", f"`{package}`").partition("| Name |")[2].partition("\n\n")[0]
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", table, re.MULTILINE))
    assert sorted(re.findall(r"`(\w+)", first_cells)) == sorted(import_module(package).__all__)


def test_the_api_page_lists_exactly_the_routes_and_the_methods_of_the_client():
    rows = re.findall(
        r"^\| `(GET|POST) (.*?) \|(.*?)\|", section("docs/reference/api.md", "Routes"), re.MULTILINE
    )
    routes = {(verb, path) for verb, paths, _ in rows for path in re.findall(r"/[\w/]*", paths)}
    assert routes == {(route.method, route.path) for route in ROUTES}
    methods = {method for _, _, cell in rows for method in re.findall(r"\w+", cell)}
    assert methods == {name for name, _ in inspect.getmembers(Client) if not name.startswith("_")}
