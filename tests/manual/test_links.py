"""The links between the manual's pages, and the tests that they cite."""

import re

from support import REPOSITORY

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_cited_tests_exist():
    cited = {name for page in PAGES for name in re.findall(r"`(test_\w+)`", prose(page))}
    sources = "".join(path.read_text() for path in REPOSITORY.glob("tests/**/test_*.py"))
    assert cited
    assert cited - set(re.findall(r"^def (test_\w+)", sources, re.MULTILINE)) == set()
