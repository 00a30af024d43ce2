"""Launches and work in a stage, beside the same without one."""

import json
import os
import shutil
from pathlib import Path

import harness
from harness import Bench, Command, shell
from support.images import file, gzipped, tar

SOURCES = Path(__file__).parents[2]
MAKEFILE = """
objects = $(patsubst %.c,%.o,$(wildcard src/base/*.c))
base.a: $(objects); ar rcs $@ $^
CFLAGS = -O1 -D_GNU_SOURCE -DHELPER_DIRECTORY='""' -DCLOCHE_VERSION='""' -Iinclude -Isrc
"""


class OnNewStage(Command):
    """Each run gets a stage of its own."""

    def run(self) -> float:
        program, verb, *rest = self.arguments
        return Command([program, verb, f"--stage={os.urandom(8).hex()}", *rest], self.env).run()


def pair(bench: Bench, workspace: Path, *command: str) -> tuple[Command, Command]:
    arguments: list[str | Path] = [bench.cloche, "run", "-C", workspace, "--", *command]
    env = {"CLOCHE_HOME": str(bench.dir / "state"), "XDG_RUNTIME_DIR": str(bench.dir)}
    return OnNewStage(arguments, env), Command(arguments, env)


def give_away(bench: Bench, folder: Path) -> None:
    for path in folder, *folder.rglob("*"):
        bench.user.own(path)


def launches(bench: Bench, files: int) -> None:
    checkout = bench.dir / f"checkout{files}"
    for number in range(files):
        folder = checkout / f"src/module{number // 25}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.c").touch()
    give_away(bench, checkout)
    bench.time(shell(f"cd {checkout} && git init -q && git add src && echo A=1 >.env && sync"), runs=0)

    staged, plain = bench.time(*pair(bench, checkout, "/bin/true"), runs=100)
    bench.row(
        f"a new stage, {files:,} files", staged, plain, "without one", within=1.5 if files > 1000 else None
    )
    if files > 1000:
        (copy,) = bench.time(shell(f"cp -a {checkout} copy$$"), runs=1)
        bench.row("the same", staged, copy, "cp -a", faster=50)


def c_build(bench: Bench) -> None:
    project = bench.dir / "c"
    for part in "include", "src/base":
        shutil.copytree(SOURCES / part, project / part)
    (project / "Makefile").write_text(MAKEFILE)
    give_away(bench, project)
    build = "make -sj2 && rm base.a src/base/*.o"
    bench.compare(
        "a C build", *pair(bench, project, "sh", "-c", build), "without a stage", runs=3, within=1.1
    )


def npm_ci(bench: Bench) -> None:
    """From 50 packages of 60 files that lie in the project."""
    project = bench.dir / "node"
    (project / "vendor").mkdir(parents=True)
    names = [f"package{number}" for number in range(50)]
    for name in names:
        files = [file(f"package/lib/{n // 10}/{n}.js", f"exports.n = {n};\n" * 100) for n in range(60)]
        manifest = file("package/package.json", json.dumps({"name": name, "version": "1.0.0"}))
        (project / f"vendor/{name}.tgz").write_bytes(gzipped(tar([manifest, *files])))
    dependencies = {name: f"file:vendor/{name}.tgz" for name in names}
    (project / "package.json").write_text(json.dumps({"dependencies": dependencies}))
    give_away(bench, project)
    offline = "--offline --no-audit --no-fund --no-update-notifier"
    bench.time(pair(bench, project, "sh", "-c", f"npm install --package-lock-only {offline}")[1], runs=0)
    install = f"npm ci {offline} && mv node_modules .installed-$(date +%s%N)"
    bench.compare("npm ci", *pair(bench, project, "sh", "-c", install), "without a stage", runs=3, within=1.1)


def main() -> None:
    with harness.area("layers") as bench:
        launches(bench, 100)
        c_build(bench)
        if shutil.which("npm", path=harness.SYSTEM_PATH):
            npm_ci(bench)
        launches(bench, 50_000)


if __name__ == "__main__":
    main()
