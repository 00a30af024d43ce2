"""What worked with release 0.1.0 works with today's build. That release is built here, from git's history."""

import json
import os
import re
import shutil
import subprocess
import sys
from functools import partial

import pytest
from support import REPOSITORY
from support.images import Image, busybox, tar
from support.schemas import validate
from support.stage import BUILD, User, scratch_folder
from support.tiers import SANITIZED

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("first release")]

RELEASE = "93f6f37"
ROLES = "--evaluator", "evaluator/launch.json", "--dataset", "numbers"


@pytest.fixture(scope="module")
def release():
    """Its source, with its programs and C tests in build/."""
    if SANITIZED:
        pytest.skip("its programs are built without the sanitizers")
    with scratch_folder(User(os.getuid(), os.getgid())) as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=REPOSITORY)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        for command in "meson setup build -Dtests=true -Doptimization=0", "ninja -C build":
            subprocess.run(command.split(), cwd=folder, umask=0o022, check=True)
        yield folder


@pytest.fixture
def old(cloche, release):
    """Runs its command."""
    assert cloche.host(release / "build/cloche", "--version").stdout == "cloche 0.1.0\n"
    return partial(cloche.host, release / "build/cloche")


def read_json(cloche, name):
    return json.loads((cloche.dir / name).read_text())


def test_its_manuals_examples_run(release):
    subprocess.run(
        [sys.executable, "-m", "pytest", "tests/manual/test_examples.py::test_the_examples_run"],
        cwd=release,
        env={"PATH": os.environ["PATH"], "CLOCHE_BUILD": str(BUILD.resolve())},
        check=True,
    )


@pytest.mark.parametrize(
    "command",
    [
        "examples/example-launch",
        "tests/c/launch/test-host",
        "tests/c/launch/test-worker",
        "tests/c/launch/soak 200",
        "tests/c/batch/test-batch",
    ],
)
def test_a_program_that_was_linked_against_it_runs(cloche, release, command):
    """These are the release's programs that use nothing but cloche.h."""
    name, *arguments = command.split()
    program, env = release / "build" / name, {"LD_LIBRARY_PATH": cloche.build, "LD_BIND_NOW": "1"}
    assert f"{cloche.build}/libcloche.so.0" in cloche.host("ldd", program, env=env).stdout
    cloche.host(program, *arguments, env=env, seconds=300)


def test_its_launch_files_datasets_and_attempts_open(cloche, release, old):
    shutil.copytree(release / "examples/benchmark", cloche.dir, dirs_exist_ok=True)
    cloche.user.own(cloche.dir)
    cloche.host("cc", "-o", "c/sort", "c/sort.c")
    makers = "--materializer=dataset/materializer.json", "--checker=dataset/checker.json"
    old("dataset", *makers, '--params={"count": 100, "seed": 7}', "--out=numbers")
    validate("receipt", read_json(cloche, "numbers/receipt.json"))
    for name in "c", "python":
        old("attempt", f"--implementation={name}/launch.json", *ROLES, f"--out=old-{name}")
        cloche("attempt", f"--implementation={name}/launch.json", *ROLES, f"--out=new-{name}")
        then = validate("attempt", read_json(cloche, f"old-{name}/attempt.json"))
        now = read_json(cloche, f"new-{name}/attempt.json")
        for field in "status", "metrics", "dataset", "parameters":
            assert now[field] == then[field]
        wall_ns = then["implementation"]["usage"]["wall_ns"]
        assert re.search(rf"\b{wall_ns}\b", cloche("report", f"old-{name}", "--format=json").stdout)


def test_its_records_fit_and_keep_their_identity_in_the_former_locale(cloche, old):
    launch = "-C.", "--timeout=1m", "--cpu-time=1m", "-eA=b", "--secret=TOKEN=file:token", "--", "true"
    cloche.write("token", "made-up-token-4711")
    old("run", "--record=old.json", *launch)
    cloche.run("--record=new.json", "-eLANG=C", *launch)
    assert cloche.record("new.json")["identity"] == cloche.record("old.json")["identity"]


def test_its_images_are_listed_run_and_removed(cloche, old):
    cloche.write("plain.tar", tar(busybox()))
    cloche.write("saved.tar", tar(Image(busybox(), env=["FROM=the image"]).docker_layout("saved")))
    for name in "plain", "saved":
        old("image", "load", f"{name}.tar", name)
    listed = [json.loads(command("image", "ls", "--json").stdout) for command in (old, cloche)]
    assert len(listed[0]) == 2 and listed[1] == listed[0]
    assert cloche.sh("echo $FROM", "--image=saved").stdout == "the image\n"
    cloche.sh("echo added > /file", "--image=plain", "--writable-image", "--commit=changed")
    cloche("image", "rm", "plain", "saved")
    assert cloche.run("--image=changed", "cat", "/file").stdout == "added\n"


def test_its_batch_resumes_to_what_had_failed(cloche, old):
    cloche.write("job.sh", 'echo "$1" >> tally; echo made > "$2"; test "$1" != last -o -e mended')
    jobs = [
        {"name": name, "program": "sh", "args": ["job.sh", name, f"{name}.txt"]} for name in ("first", "last")
    ]
    cloche.write("jobs", "".join(json.dumps(job) + "\n" for job in jobs))
    batch = "batch", "jobs", "--out=out", "-j1", "-C."
    old(*batch, status=1)
    cloche.write("mended")
    cloche(*batch, "--resume")
    assert (cloche.dir / "tally").read_text().split() == ["first", "last", "last"]
    for line in (cloche.dir / "out/results.jsonl").read_text().splitlines():
        validate("batch_result", json.loads(line))


@pytest.mark.parametrize(
    "job", [["sh", "job.sh", "all.csv"], ["./job.sh", "all.csv"]], ids=["later", "first"]
)
def test_its_batch_with_a_shared_output_resumes_to_nothing(cloche, old, job):
    cloche.write("job.sh", '#!/bin/sh\ncat "$2" >> "$1"\n', 0o755)
    names = [f"row{number}" for number in range(20)]
    for name in names:
        cloche.write(name, f"{name}\n")
    jobs = [{"name": name, "program": job[0], "args": [*job[1:], name]} for name in names]
    cloche.write("jobs", "".join(json.dumps(job) + "\n" for job in jobs))
    batch = "batch", "jobs", "--out=out", "-j4", "-C."
    old(*batch)
    cloche(*batch, "--resume")
    assert sorted((cloche.dir / "all.csv").read_text().split()) == sorted(names)
