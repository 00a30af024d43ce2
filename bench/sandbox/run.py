"""Profiles and grants beside bubblewrap with the same view, and what a sandbox costs a running worker.

Arguments pick among the parts: profiles, masks, reflogs, gap, grants, running.
"""

import os
import statistics
import sys
from pathlib import Path

import harness
from bubblewrap import DEFAULT_VIEW
from harness import Bench, Command, shell
from support import REPOSITORY

RUNS = 300
NEW_CHECKOUT = (
    "git init -q checkout && cd checkout && echo A=1 | tee .env > .env.example && git add .env.example"
)
BARE_ETC = "alternatives group hosts ld.so.cache ld.so.conf ld.so.conf.d nsswitch.conf passwd".split()


def bind(option: str, *paths: str | Path) -> list[str | Path]:
    return [word for path in paths for word in (option, path, path)]


def make_checkout(bench: Bench) -> Path:
    bench.time(shell(NEW_CHECKOUT), runs=0)
    checkout = bench.dir / "checkout"
    for number in range(50000):
        folder = checkout / f"src/module{number // 100}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.c").touch()
    bench.user.own(checkout)
    bench.time(shell("cd checkout && git add src"), runs=0)
    return checkout


def profiles(bench: Bench) -> None:
    checkout = make_checkout(bench)
    cpus = bind("--ro-bind", "/sys/devices/system/cpu")
    whole = [*DEFAULT_VIEW, *cpus, *bind("--ro-bind-try", "/opt")]
    etc = DEFAULT_VIEW.index("/etc")
    bare = [*DEFAULT_VIEW[: etc - 1], *DEFAULT_VIEW[etc + 2 :], *cpus]
    bare += bind("--ro-bind-try", *(f"/etc/{name}" for name in BARE_ETC))
    git, deep = checkout / ".git", checkout / "src/module99"
    (deep / ".env").write_text("A=1\n")
    for work, workspace, view in (
        ("governed", checkout, [*whole, *bind("--bind", checkout), *bind("--ro-bind", git)]),
        ("strict", checkout, [*whole, *bind("--ro-bind", checkout)]),
        ("restricted", checkout, [*bare, *bind("--ro-bind", checkout), "--tmpfs", git, "--remount-ro", git]),
        ("governed, in its last folder", deep, [*whole, *bind("--bind", deep)]),
    ):
        ours = Command([bench.cloche, "run", "--profile", work.split(",")[0], "-C", workspace, "/bin/true"])
        peer = Command(
            [*view, "--ro-bind", os.devnull, workspace / ".env", "--chdir", workspace, "/bin/true"]
        )
        bench.compare(f"50,000 files, {work}", ours, peer, "bubblewrap", runs=RUNS, faster=2)


def make_monorepo(bench: Bench, folders: int, files_each: int) -> Path:
    """Packages of twenty folders on three levels. The same five packages have a `.env` at every size."""
    top = bench.dir / f"monorepo{folders}"
    inside = ["", "src", "docs", "tests", *(f"src/{a}/{b}" for a in "abcd" for b in ("", "x", "y", "z"))]
    for package in range(folders // len(inside)):
        for name in inside:
            folder = top / f"packages/p{package}" / name
            folder.mkdir(parents=True)
            for number in range(files_each):
                (folder / f"file{number}.c").touch()
    for package in range(5):
        (top / f"packages/p{package}/.env").write_text("A=1\n")
    bench.user.own(top)
    bench.time(shell(f"cd {top} && git init -q && git add '*.c'"), runs=0)
    return top


def masks(bench: Bench) -> None:
    def ours(top: Path) -> Command:
        return Command([bench.cloche, "run", "-C", top, "/bin/true"], {"XDG_RUNTIME_DIR": str(bench.dir)})

    checkout, large = make_monorepo(bench, 2000, 25), make_monorepo(bench, 20000, 2)
    view = [*DEFAULT_VIEW, *bind("--bind", checkout), *bind("--ro-bind", checkout / ".git")]
    found = f"$(find {checkout} -name '.env*' -printf '--ro-bind {os.devnull} %p ')"
    peer = Command(["/bin/sh", "-c", f"exec {' '.join(map(str, view))} {found} /bin/true"])
    bench.compare("nested masks, 2,000 folders", ours(checkout), peer, "find, bubblewrap", runs=30, faster=5)
    bench.compare("nested masks, 20,000 folders", ours(large), ours(checkout), "2,000", runs=30, within=10)
    uncached = Command(ours(checkout).arguments, {"XDG_RUNTIME_DIR": str(bench.dir / "absent")})
    bench.compare("nested masks, 2,000 folders, no cache", uncached, peer, "find, bubblewrap")


def reflogs(bench: Bench) -> None:
    git = "git -C logged -c user.name=a -c user.email=a@example.com"
    bench.time(shell(f"git init -q bare; git init -q logged; {git} commit -q --allow-empty -m a"), runs=0)
    refs = "seq -f 'create refs/remotes/origin/%g HEAD' 2000"
    bench.time(shell(f"{refs} | {git} update-ref -m fetch --stdin"), runs=0)
    ours, peer = (Command([bench.cloche, "run", "-C", name, "/bin/true"]) for name in ("logged", "bare"))
    bench.compare("a checkout with 2,000 reflogs", ours, peer, "with none", runs=30)


def gap(bench: Bench) -> None:
    script = Path(__file__).with_name("gap.py").read_text()
    for case, what in (
        ("masked", "a saved .env"),
        ("clean", "a secret in a clean file"),
        ("new", "a new .env"),
    ):
        figures = bench.output("/usr/bin/python3", "-c", script, case, bench.cloche)
        _, median, rare, save = map(float, figures.split())
        bench.row(f"{what} shows, median", median or 1e-9, save, "the save")
        bench.row(f"{what} shows, 99th percentile", rare or 1e-9, save, "the save")


def grants(bench: Bench) -> None:
    paths = [bench.dir / f"data/set{number % 10}/{number}" for number in range(10000)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        if number % 3:
            path.mkdir()
        else:
            path.touch()

    def ours(count: int) -> Command:
        return Command([bench.cloche, "run", *(f"--read={path}" for path in paths[:count]), "/bin/true"])

    for count, runs, target in (100, 50, 5), (1000, 5, 30):
        peer = Command([*DEFAULT_VIEW, *bind("--ro-bind", *paths[:count]), "/bin/true"])
        bench.compare(f"{count:,} granted paths", ours(count), peer, "bubblewrap", runs=runs, faster=target)
    bench.compare("10,000 granted paths", ours(10000), ours(1000), "1,000", within=11)


def running(bench: Bench) -> None:
    for name in "src", "include":
        bench.dir.joinpath(name).mkdir()
        for source in (REPOSITORY / name).rglob("*.[ch]"):
            copy = bench.dir / source.relative_to(REPOSITORY)
            copy.parent.mkdir(exist_ok=True)
            copy.write_bytes(source.read_bytes())
    build = ["sh", "-c", "cc -O2 -D_GNU_SOURCE -Isrc -Iinclude -c src/plan/*.c"]
    inside = Command([bench.cloche, "run", "-C", ".", *build])
    bench.compare("a C build", inside, Command(build), "outside", runs=7, within=1.02)

    calls = bench.build / "bench/sandbox/cheap-calls"
    rounds = [(bench.output(bench.cloche, "run", calls), bench.output(calls, "filter")) for _ in range(9)]
    ours, theirs = (statistics.median(map(float, times)) * 1e9 for times in zip(*rounds))
    bench.row("a cheap system call", ours, theirs, "a one-rule filter", unit="ns", within=1.03)


with harness.area("sandbox") as area:
    for part in profiles, masks, reflogs, gap, grants, running:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part(area)
