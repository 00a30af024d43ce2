"""The tree hash against the implementation that docs/tree-hash.md prints."""

import os
import random
import re
from pathlib import Path
from typing import Any

import pytest

from support import REPOSITORY

PROGRAM = "tests/c/digest/print-digest"


def documented_hash(path: Path) -> Any:
    (source,) = re.findall("```python\n(.*?)```", (REPOSITORY / "docs/tree-hash.md").read_text(), re.DOTALL)
    definitions: dict[str, Any] = {}
    exec(source, definitions)
    return definitions["tree_hash"](bytes(path))


def our_hash(cloche, path):
    return cloche.host(cloche.build / PROGRAM, path).stdout.strip()


def grow(root: Path, entries: int, chance: random.Random) -> None:
    letters = [b"a", b"B", b".", b"-", b" ", b"\n", b"\\", b"\xff", "é".encode()]
    sizes = [0, 1, 63, 64, 500, 4096] * 20 + [65535, 65536, 65537, 131072, 1_200_000]
    folders = [root]
    for index in range(entries):
        name = b"".join(chance.choices(letters, k=chance.randrange(4))) + b"%d" % index
        # Favouring the newest folder makes the tree deep as well as wide.
        path = chance.choice([folders[-1], folders[-1], root, chance.choice(folders)]) / os.fsdecode(name)
        kind = chance.random()
        if kind < 0.15:
            path.mkdir()
            folders.append(path)
        elif kind < 0.25:
            path.symlink_to(chance.choice([".", "..", "/", "/dev/zero", "nowhere", path.name]))
        else:
            path.write_bytes(chance.randbytes(chance.choice(sizes)))
            path.chmod(chance.choice([0o644, 0o755, 0o500, 0o455]))


@pytest.mark.parametrize("entries", [0, 1, 30, 300, 2000])
def test_random_trees(cloche, entries):
    grow(cloche.dir, entries, random.Random(entries))
    cloche.user.own(cloche.dir)
    assert our_hash(cloche, cloche.dir) == documented_hash(cloche.dir)


def test_entries_follow_a_deep_branch(cloche):
    for depth in range(20):
        cloche.write("m/" * depth + "z", str(depth))
        cloche.mkdir("m/" * depth + "unsearchable", 0o444)
    assert our_hash(cloche, cloche.dir) == documented_hash(cloche.dir)


def test_each_difference_counts(cloche):
    scripts = [
        "true",
        ": >a",
        ": >b",
        ": >a; chmod +x a",
        "printf b >a",
        "ln -s b a",
        "ln -s c a",
        "mkdir a",
        r"printf 'cloche1-tree\0' >a",
        "mkdir a; : >a/b",
        "mkdir a; : >b",
    ]
    for index, script in enumerate(scripts):
        cloche.host("sh", "-ec", script, cwd=cloche.mkdir(str(index)))
    assert len({our_hash(cloche, str(index)) for index in range(len(scripts))}) == len(scripts)


def test_place_times_and_other_modes_do_not_count(cloche):
    cloche.write("one/sub/file", "text", 0o644)
    os.utime(cloche.write("two/sub/file", "text", 0o411), (0, 0))
    (cloche.dir / "link").symlink_to("two")
    assert our_hash(cloche, "one") == our_hash(cloche, "two/") == our_hash(cloche, "link")


def test_an_unreadable_file_stops_all_threads(cloche):
    for index in range(1000):
        cloche.write(f"tree/{index}", "text", 0 if index == 800 else 0o644)
    result = cloche.host(cloche.build / PROGRAM, "tree", status=125)
    assert result.stderr == "cannot hash tree/800: Permission denied\n"
