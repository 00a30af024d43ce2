"""`cloche image load` and `cloche run --image`, beside Docker with the same archives. Both run as root."""

import os
import random
import shutil
import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, Popen

import harness
from harness import Bench, Command
from support import engines
from support.images import Entry, Image, busybox, file, gzipped, tar
from support.stage import ROOT

MIB = 2**20
NAME = "sample"


def system_files(folder: str, size: int) -> Iterator[Entry]:
    """The host's own files, for a real mix of sizes and of what compresses."""
    for path in sorted(Path(folder).rglob("*")):
        if size > 0 and path.is_file() and not path.is_symlink() and path.stat().st_size < 32 * MIB:
            size -= path.stat().st_size + 4096
            yield file(str(path).lstrip("/"), path.read_bytes())


def compare_load(bench: Bench, docker: engines.Engine, work: str, archive: bytes) -> None:
    """Each load starts from an empty store. The last one's images stay."""
    path, home = bench.dir / "archive", bench.dir / "store"
    path.write_bytes(archive)
    ours = Command([bench.cloche, "image", "load", "-q", path], {"CLOCHE_HOME": str(home)})
    theirs = Command(["docker", "load", "-qi", path], docker.env)
    rounds = []
    for _ in range(3):
        shutil.rmtree(home, ignore_errors=True)
        docker("image", "prune", "--all", "--force")
        os.sync()
        rounds.append([ours.run(), theirs.run()])
    our_time, their_time = (statistics.median(times) for times in zip(*rounds))
    bench.row(f"load {work}", our_time, their_time, "docker load", faster=1)


def kernel_figure(name: str) -> int:
    """Bytes from /proc/meminfo."""
    return int(Path("/proc/meminfo").read_text().partition(f"\n{name}:")[2].split()[0]) * 1024


def share_one_image(bench: Bench, name: str, size: int) -> None:
    """What 100 workers add to memory and disk, once each has read all of the image and written to it."""

    def footprint() -> tuple[int, int]:
        return kernel_figure("Cached"), shutil.disk_usage(bench.dir).used

    work = "find /usr -type f -exec cat {} + >/dev/null; echo changed >/etc/note; echo ready; read line"
    command = [str(bench.cloche), "run", "--image", name, "--writable-image", "sh", "-c", work]
    before = footprint()
    with ExitStack() as running:
        for _ in range(100):
            worker = running.enter_context(
                Popen(command, env={"CLOCHE_HOME": str(bench.dir / "store")}, stdin=PIPE, stdout=PIPE)
            )
            assert worker.stdout and worker.stdout.readline() == b"ready\n"
        after = footprint()
    for place, first, last in zip(["page cache", "disk"], before, after):
        added = max(last - first, 4096) / MIB
        bench.row(
            f"100 jobs on a writable image, {place}", added, size / MIB, "one copy", unit="MiB", within=1
        )


def main() -> None:
    if reason := engines.missing("docker"):
        print(f"images: skipped, since {reason}")
        return
    random.seed(1)
    layers = [system_files(folder, 40 * MIB) for folder in ["/usr/lib", "/usr/share", "/usr/bin"]]
    system = Image(*layers)
    small_files = (file(f"modules/{n // 20}/{n}.js", random.randbytes(500)) for n in range(10_000))
    with harness.area("images", ROOT) as bench, engines.docker() as docker:
        compare_load(bench, docker, "3 layers of system files", tar(system.docker_layout(NAME + ":1")))
        compressed = system.docker_layout(NAME + ":1", compress=gzipped)
        compare_load(bench, docker, "the same with gzip layers", tar(compressed))
        compare_load(bench, docker, "10,000 small files", tar(Image(small_files).docker_layout(NAME + ":1")))
        compare_load(bench, docker, "busybox", tar(Image(busybox()).docker_layout(NAME + ":1")))

        ours = Command(
            [bench.cloche, "run", "--image", NAME + ":1", "true"], {"CLOCHE_HOME": str(bench.dir / "store")}
        )
        theirs = Command(["docker", "run", "--rm", "--network=none", NAME + ":1", "true"], docker.env)
        bench.compare("run true on an image", ours, theirs, "docker run --rm", runs=9, faster=50)
        bench.compare("the same", ours, Command([bench.cloche, "run", "true"]), "without an image", runs=200)
        writable = Command([*ours.arguments[:2], "--writable-image", *ours.arguments[2:]], ours.env)
        bench.compare("run true on a writable image", writable, theirs, "docker run --rm", runs=9, faster=50)

        large = tar([*busybox(), file("usr/lib/large", random.randbytes(64 * MIB))])
        (bench.dir / "archive").write_bytes(large)
        Command([bench.cloche, "image", "load", "-q", bench.dir / "archive", "large"], ours.env).run()
        share_one_image(bench, "large", len(large))


if __name__ == "__main__":
    main()
