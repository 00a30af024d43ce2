"""What Cloche adds to each engine: a launch of `true` beside the bare program with the same view."""

from contextlib import AbstractContextManager

import harness
from bubblewrap import DEFAULT_VIEW
from harness import Bench, Command
from support import engines
from support.images import Image, busybox

REST_OF_VIEW = (
    "--ro-bind-try /opt /opt --ro-bind /sys/devices/system/cpu /sys/devices/system/cpu --tmpfs /dev/shm "
    "--remount-ro /dev --remount-ro /"
).split()
IMAGE = "localhost/busybox:1"
# Podman's own defaults may be above the hard limits.
CLIENT_OPTIONS: dict[str, list[str]] = {
    "docker": [],
    "podman": ["--ulimit=nofile=1024", "--ulimit=nproc=1024"],
}


def time_bwrap(bench: Bench, grants: int) -> None:
    folders = [bench.dir / f"grant-{number}" for number in range(grants)]
    for folder in folders:
        folder.mkdir(exist_ok=True)
    ours = Command([bench.cloche, "run", "--backend=bwrap", *(f"--read={path}" for path in folders), "true"])
    binds = [word for folder in folders for word in ("--ro-bind", str(folder), str(folder))]
    theirs = Command([*DEFAULT_VIEW, *REST_OF_VIEW, *binds, "/bin/true"])
    bench.compare(
        f"bwrap, {grants} grants", ours, theirs, "bubblewrap", runs=30 if grants else 200, within=1.3
    )


def time_container(bench: Bench, started: AbstractContextManager[engines.Engine]) -> None:
    with started as engine:
        engine.load(IMAGE, Image(busybox()))
        name = engine.name
        run = [str(bench.cloche), "run", f"--backend={name}"]
        bare = [name, "run", "--rm", "--network=none", *CLIENT_OPTIONS[name], IMAGE, "/bin/true"]
        # Through env, which looks the client up in the engine's PATH.
        commands = [[*run, f"--image={IMAGE}", "true"], [*run, "true"], bare]
        times = bench.time(*(Command(["env", *words], engine.env) for words in commands), runs=9)
    bench.row(f"{name}, on an image", times[0], times[2], f"{name} run", within=1.1)
    bench.row(f"{name}, on the host's files", times[1], times[2], f"{name} run", within=1.1)


def main() -> None:
    with harness.area("backends") as bench:
        time_bwrap(bench, 0)
        time_bwrap(bench, 100)
        for name, started in ("docker", engines.docker()), ("podman", engines.podman(bench.user)):
            if reason := engines.missing(name):
                print(f"{name} is left out: {reason}")
            else:
                time_container(bench, started)


if __name__ == "__main__":
    main()
