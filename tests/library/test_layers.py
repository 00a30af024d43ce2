"""Includes point one way, down the table of folders in docs/architecture.md."""

import re

from support import REPOSITORY


def test_no_folder_includes_one_above_it():
    table = (REPOSITORY / "docs/architecture.md").read_text().partition("## Folders")[2]
    order = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)))
    folders = [path for path in (REPOSITORY / "src").iterdir() if path.is_dir()]
    assert sorted(order) == sorted(folder.name for folder in folders)
    for folder in folders:
        for source in folder.rglob("*.[ch]"):
            for included in re.findall(r'#include "(\w+)/', source.read_text()):
                assert order.index(included) >= order.index(folder.name), f"{source} includes {included}"
