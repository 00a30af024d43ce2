"""The reference and the man pages say what the program's tables say."""

import re
import subprocess

import pytest
from support import REPOSITORY
from support.stage import BUILD


def render(page):
    result = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbou", page], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.fixture(scope="module")
def reference(build):
    command = [REPOSITORY / "man/generate.py", build / "cloche", REPOSITORY / "man/reference.md.in"]
    return subprocess.check_output(command, text=True)


def test_the_reference_is_fresh(reference):
    assert (REPOSITORY / "docs/reference.md").read_text() == reference, "run ./dev format"


def test_every_setting_reaches_the_reference_and_the_man_page(reference):
    names = re.findall(r'^ +\{ "([a-z-]+)", ', (REPOSITORY / "src/spec/settings.c").read_text(), re.MULTILINE)
    page = render(BUILD / "man/cloche.1")
    assert len(names) > 40
    for name in [*names, "json", "resume"]:
        assert re.search(rf"^\| `(-\w, )?--{name}[ `]", reference, re.MULTILINE)
        assert re.search(rf"^ +(-\w, )?--{name}\s", page, re.MULTILINE)


def test_the_library_page_names_real_functions():
    functions = set(re.findall(r"cloche_\w+\(", render(REPOSITORY / "man/cloche.3")))
    assert functions
    assert functions <= set(re.findall(r"cloche_\w+\(", (REPOSITORY / "include/cloche.h").read_text()))
