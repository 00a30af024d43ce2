"""The commands that have no peer, beside the launches that they consist of, and how inputs scale."""

import json

import harness
from harness import Bench, Command, shell

RUNS = 30
ATTEMPTS = 200


def save(bench: Bench, name: str, content: object) -> str:
    (bench.dir / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def commands(bench: Bench) -> None:
    def launches(count: int) -> Command:
        return shell("; ".join([f"{bench.cloche} run --record r.json true"] * count))

    def role(name: str, *command: str) -> str:
        launch = {"protocol": "none", "program": command[0], "args": command[1:]}
        return f"--{name} {save(bench, f'{name}.json', launch)}"

    dataset = (
        f"{bench.cloche} dataset {role('materializer', 'touch', '{dataset}/x')} {role('checker', 'true')}"
    )
    roles = f"{role('implementation', 'touch', '{result}/y')} {role('evaluator', 'echo', '{}')}"
    bench.output("/bin/sh", "-c", f"{dataset} --out data")
    for work, script, count in [
        ("dataset, with a checker", f"{dataset} --out out-$$", 2),
        ("attempt", f"{bench.cloche} attempt {roles} --dataset data --out out-$$", 2),
        ("doctor", f"{bench.cloche} doctor", 1),
        ("plan", f"{bench.cloche} plan true", 1),
        ("image ls", f"CLOCHE_HOME=$PWD/store {bench.cloche} image ls", 1),
    ]:
        bench.compare(work, shell(script), launches(count), f"{count} recorded", runs=RUNS)


def suites(bench: Bench) -> None:
    def plain(*command: str) -> dict[str, object]:
        return {"protocol": "none", "program": command[0], "args": command[1:]}

    def suite(size: str) -> Command:
        maker = save(bench, "maker.json", plain("truncate", "--size", size, "{dataset}/x"))
        bench.output(bench.cloche, "dataset", "--materializer", maker, "--out", size)
        content = {
            "datasets": {"data": size},
            "implementations": {"touch": plain("touch", "{result}/y")},
            "evaluator": plain("echo", "{}"),
        }
        file = save(bench, f"{size}.json", content)
        return shell(f"{bench.cloche} suite {file} --repeat {ATTEMPTS} --out suite-$$ 2>/dev/null")

    launches = (
        f"{bench.cloche} run --record r.json -- touch /tmp/y; {bench.cloche} run --record r.json -- echo"
    )
    loop = f"for ((i = 0; i < {ATTEMPTS}; i++)); do {launches}; done"
    peer, hashing_peer = shell(loop), shell(f"{bench.cloche} plan --input 1G/data true && {loop}")
    bench.compare(f"a suite of {ATTEMPTS} attempts", suite("1K"), peer, "their launches", runs=3, within=1.2)
    bench.compare(
        "the same on a dataset of 1 GiB", suite("1G"), hashing_peer, "those, one hash", runs=3, within=1.2
    )


def inputs(bench: Bench) -> None:
    def env_file(count: int) -> Command:
        lines = "".join(f"KEY_{number % 100}_NAME={number:050}\n" for number in range(count))
        return Command([bench.cloche, "run", "--env-file", save(bench, f"{count}.env", lines), "true"])

    def launch_file(count: int) -> Command:
        launch = {"env": [f"KEY_{number % 100}_NAME={number:046}" for number in range(count)]}
        return Command([bench.cloche, "run", "--spec", save(bench, f"{count}.json", launch), "true"])

    def secrets(count: int) -> Command:
        lines = "".join(f"S{number}={hash(str(number)) % 2**64:016x}\n" for number in range(count))
        return Command(
            [bench.cloche, "run", "--secrets-file", save(bench, f"{count}.secrets", lines), "true"]
        )

    for work, large, small in [
        ("an env file of 15 MiB", env_file(240_000), env_file(24_000)),
        ("a launch file of 15 MiB", launch_file(240_000), launch_file(24_000)),
        ("10,000 secrets", secrets(10000), secrets(1000)),
    ]:
        bench.compare(work, large, small, "a tenth", within=12, memory=True)


with harness.area("commands") as area:
    commands(area)
    suites(area)
    inputs(area)
