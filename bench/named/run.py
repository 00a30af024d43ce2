"""A command in a started sandbox, beside a launch of bubblewrap and beside `docker exec`."""

import json
import re
import time
from pathlib import Path

import harness
from bubblewrap import DEFAULT_VIEW
from harness import Bench, Command
from support import engines
from support.images import Image, busybox
from support.processes import descendants

RUNS = 400
IMAGE = "localhost/busybox:1"


def beside_docker(bench: Bench, ours: Command) -> None:
    if reason := engines.missing("docker"):
        print(f"docker is left out: {reason}")
        return
    with engines.docker() as engine:
        engine.load(IMAGE, Image(busybox()))
        start = f"env docker run --detach --rm --name=peer --network=none {IMAGE} /bin/sleep 300"
        bench.output(*start.split(), env=engine.env)
        theirs = Command(["env", "docker", "exec", "peer", "/bin/true"], engine.env)
        bench.compare("cloche exec -- /bin/true", ours, theirs, "docker exec", runs=20, faster=30)
        bench.output("env", "docker", "rm", "--force", "peer", env=engine.env)


def idle_memory(bench: Bench, env: dict[str, str]) -> None:
    keeper = json.loads(bench.output(bench.cloche, "ps", "--json", env=env))[0]["pid"]
    time.sleep(1.5)
    try:
        texts = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in (keeper, *descendants(keeper))]
    except PermissionError:
        print("the memory is left out: only root can read it")
        return
    kibibytes = sum(int(size) for text in texts for size in re.findall(r"^Pss: +(\d+)", text, re.MULTILINE))
    bench.row("an idle sandbox's processes", kibibytes, 2048, "2 MiB", unit="KiB", within=1)


def main() -> None:
    with harness.area("named") as bench:
        env = {"XDG_RUNTIME_DIR": str(bench.dir)}
        ours = Command([bench.cloche, "exec", "dev", "--", "/bin/true"], env)
        peer = Command([*DEFAULT_VIEW, "/bin/true"])
        bench.output(bench.cloche, "start", "dev", env=env)
        try:
            bench.compare("cloche exec -- /bin/true", ours, peer, "bubblewrap", runs=RUNS, faster=3)
            idle_memory(bench, env)
            beside_docker(bench, ours)
        finally:
            bench.output(bench.cloche, "stop", "dev", env=env)


if __name__ == "__main__":
    main()
