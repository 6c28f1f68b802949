"""The manual holds together: its links lead somewhere, and each how-to has its test."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from tests.examples.pages import HOW_TO, parse
from tests.harness import ROOT

README = ROOT / "README.md"
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [README, ROOT / "client/README.md", ROOT / "examples/README.md", *MANUAL]


def links(page):
    """Each link or picture within the repository, as a path and an anchor."""
    for token in parse(page):
        for inline in token.children or []:
            target = inline.attrs.get("href") or inline.attrs.get("src")
            if target and not (url := urlsplit(target)).scheme:
                yield (page.parent / url.path).resolve() if url.path else page, url.fragment


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = parse(page)
    titles = [tokens[i + 1].content for i, each in enumerate(tokens) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_and_anchor_resolves():
    broken = [
        f"{page.relative_to(ROOT)} -> {path.name}#{anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in MANUAL} <= {path for path, _ in links(README)}


def test_every_how_to_has_a_test():
    source = "".join(file.read_text() for file in Path(__file__).parent.glob("test_*.py"))
    tested = set(re.findall(r"def test_(\w+)\(\s*reader\b", source))
    assert tested == {page.stem.replace("-", "_") for page in HOW_TO.glob("*.md")}
