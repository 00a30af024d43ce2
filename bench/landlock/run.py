"""The landlock back end: a launch beside bubblewrap, and what its broker costs a running worker.

Arguments pick among the parts: launch, build, reading.
"""

import shutil
import sys

import harness
from bubblewrap import DEFAULT_VIEW
from harness import Bench, Command, shell
from support import REPOSITORY

COMPILE = "gcc -O2 -D_GNU_SOURCE -DCLOCHE_VERSION='\"0\"' -Isrc -Iinclude -c"
BUILD = f"for file in src/base/[a-j]*.c; do {COMPILE} $file -o out.o || exit; done"
READ = "find many -type f -print0 | xargs -0 cat >/dev/null"


def inside(bench: Bench, script: str, *options: str) -> Command:
    return Command([bench.cloche, "run", "--backend=landlock", "-C", ".", *options, *shell(script).arguments])


def launch(bench: Bench) -> None:
    ours = Command([bench.cloche, "run", "--backend=landlock", "/bin/true"])
    bench.compare("a launch", ours, Command([*DEFAULT_VIEW, "/bin/true"]), "bubblewrap", runs=300, faster=2.5)


def build(bench: Bench) -> None:
    for name in "src", "include":
        shutil.copytree(REPOSITORY / name, bench.dir / name)
    bench.user.own(bench.dir)
    commands = shell(BUILD), inside(bench, BUILD), inside(bench, BUILD, "--mask=secret")
    outside, plain, masked = bench.time(*commands, runs=3)
    bench.row("a C build, read-only .git", plain, outside, "outside", within=1.05)
    bench.row("a C build, with a mask", masked, outside, "outside", within=1.25)


def reading(bench: Bench) -> None:
    for number in range(50000):
        folder = bench.dir / f"many/{number // 100}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / str(number)).write_text("x" * 200)
    commands = shell(READ), inside(bench, READ), inside(bench, READ, "--mask=secret")
    outside, plain, masked = bench.time(*commands, runs=3)
    bench.row("reading 50,000 small files", plain, outside, "outside", within=3)
    bench.row("reading 50,000 small files, with a mask", masked, outside, "outside", within=3)


with harness.area("landlock") as area:
    area.time(shell("git init -q && echo hidden > secret"), runs=0)
    for part in launch, build, reading:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part(area)
