"""Includes point one way, down the table of folders in docs/architecture.md, and files form no circles."""

import re
import subprocess
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from support import REPOSITORY
from support.stage import BUILD


def test_no_folder_includes_one_above_it():
    table = (REPOSITORY / "docs/architecture.md").read_text().partition("## Folders")[2]
    order = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)))
    folders = [path for path in (REPOSITORY / "src").iterdir() if path.is_dir()]
    assert sorted(order) == sorted(folder.name for folder in folders)
    for folder in folders:
        for source in folder.rglob("*.[ch]"):
            for included in re.findall(r'#include "(\w+)/', source.read_text()):
                assert order.index(included) >= order.index(folder.name), f"{source} includes {included}"


def symbols(source, option):
    """The global ones of a source file's object."""
    name = str(source.relative_to(REPOSITORY)).replace("/", "_")
    path = next(BUILD.glob(f"*.p/{name}.o"))
    return set(subprocess.check_output(["nm", "--extern-only", "-j", option, path], text=True).split())


@pytest.mark.parametrize("folder", ["batch", "session", "task"])
def test_files_include_and_call_each_other_in_no_circle(folder):
    """A header and the source of the same name count as one."""
    sources = list((REPOSITORY / "src" / folder).rglob("*.c"))
    definers = {
        name: source.with_suffix("") for source in sources for name in symbols(source, "--defined-only")
    }
    graph: TopologicalSorter[Path] = TopologicalSorter()
    for path in (REPOSITORY / "src" / folder).rglob("*.[ch]"):
        needs = {REPOSITORY / "src" / name for name in re.findall(r'#include "(.*)\.h"', path.read_text())}
        if path in sources:
            needs |= {definers[name] for name in symbols(path, "--undefined-only") & set(definers)}
        graph.add(path.with_suffix(""), *needs - {path.with_suffix("")})
    assert definers
    graph.prepare()


@pytest.mark.parametrize("command", ["batch", "session", "dataset", "attempt"])
def test_a_command_calls_its_folder_only_through_the_public_header(command):
    sources = [
        path for name in ("batch", "session", "task") for path in (REPOSITORY / "src" / name).rglob("*.c")
    ]
    defined = set().union(*(symbols(source, "--defined-only") for source in sources))
    used = symbols(REPOSITORY / f"src/cli/{command}.c", "--undefined-only") & defined
    # Tables of options are data, and session_launch is the hook that saves an exec.
    assert used and not {
        name for name in used if not re.fullmatch(r"cloche_\w+|\w+_options|session_launch", name)
    }
