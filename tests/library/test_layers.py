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


def object_files(source):
    name = str(source.relative_to(REPOSITORY)).replace("/", "_")
    return BUILD.glob(f"*.p/{name}.o")


def symbols(source, option):
    """The global ones of a source file's object."""
    path = next(object_files(source))
    return set(subprocess.check_output(["nm", "--extern-only", "-j", option, path], text=True).split())


@pytest.mark.parametrize("folder", ["batch", "plan", "session", "task"])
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


def test_the_command_drives_the_library_through_the_public_header():
    sources = [path for path in (REPOSITORY / "src").rglob("*.c") if list(object_files(path))]
    command = [path for path in sources if "cli" in path.relative_to(REPOSITORY).parts]
    library = [path for path in sources if not {"cli", "base"} & set(path.relative_to(REPOSITORY).parts)]
    defined = set().union(*(symbols(path, "--defined-only") for path in library))
    used = set().union(*(symbols(path, "--undefined-only") for path in command)) & defined
    public = set(re.findall(r"\bcloche_\w+", (REPOSITORY / "include/cloche.h").read_text()))
    assert used - public == {"spec_allow_fork"}
    for path in (REPOSITORY / "src/cli").glob("*.[ch]"):
        included = set(re.findall(r'#include "((?!cli/|base/).*)"', path.read_text()))
        assert included <= {"cloche.h", "spec/hook.h"}, path


def test_only_the_back_ends_folder_tells_them_apart():
    for path in (REPOSITORY / "src").rglob("*.[ch]"):
        assert "backend" in path.parts[-3:] or not re.search(r"\bBACKEND_[A-Z]", path.read_text()), path


def test_planning_takes_no_lock_and_starts_no_program():
    used = set().union(
        *(symbols(path, "--undefined-only") for path in (REPOSITORY / "src/plan").rglob("*.c"))
    )
    assert not used & {"flock", "image_find", "process_spawn", "process_clone", "engine_call"}
