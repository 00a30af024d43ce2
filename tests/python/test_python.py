"""The Python package, laid out as `pip install --target` would, on the built library."""

import re
from pathlib import Path

import pytest
from support import REPOSITORY
from support.python import lay_out_package

USES = Path(__file__).with_name("uses.py")


@pytest.fixture
def python(cloche, sanitized):
    if sanitized:
        pytest.skip("Python is built without a sanitizer")
    lay_out_package(cloche.home, cloche.build)
    env = {"PYTHONPATH": cloche.home, "CLOCHE": cloche.path, "SAMPLE": "sample-5c1d9e7b3a"}
    return lambda *arguments: cloche.host("python3", "-Xdev", "-Werror", *arguments, env=env)


@pytest.mark.parametrize("use", re.findall(r"^def (use_\w+)", USES.read_text(), re.MULTILINE))
def test_use(cloche, python, use):
    assert python(cloche.write(cloche.home / "uses.py", USES.read_text()), use).stderr == ""


def test_the_manuals_examples(cloche, python):
    page = (REPOSITORY / "docs/python.md").read_text()
    script = "\n".join(re.findall(r"^```python\n(.*?)^```$", page, re.MULTILINE | re.DOTALL))
    cloche.write("calculator.py", (REPOSITORY / "tests/manual/project/calculator.py").read_text())
    assert python("-c", script.replace('environ["TOKEN"]', 'environ["SAMPLE"]')).stdout.startswith(
        "1\n2\n3\n"
    )


def test_the_structures_are_those_of_the_header(cloche, python):
    script = """
import ctypes, cloche._library as library
for ours in "Failure", "Option", "Argument", "Counts", "Output", "Outcome", "Answer":
    theirs = {"Failure": "error", "Outcome": "result"}.get(ours, ours.lower())
    structure = getattr(library, ours)
    print(f"_Static_assert(sizeof(cloche_{theirs}) == {ctypes.sizeof(structure)});")
    for field, _ in structure._fields_:
        print(f"_Static_assert(offsetof(cloche_{theirs}, {field}) == {getattr(structure, field).offset});")
for number, reason in enumerate(library.REASONS):
    print(f"_Static_assert(CLOCHE_{reason.upper()} == {number});")
print(f"_Static_assert(CLOCHE_STAGE_STAT == {library.STAGE_STAT});")
print(f"_Static_assert(CLOCHE_STAGE_JSON == {library.STAGE_JSON});")
print(f"_Static_assert(CLOCHE_GROUP_SECRETS == {library.SECRET_OPTIONS});")
"""
    checks = python("-c", script).stdout
    assert checks.count("_Static_assert") > 40
    cloche.host(
        "cc", "-fsyntax-only", "-xc", "-", input=(REPOSITORY / "include/cloche.h").read_text() + checks
    )
