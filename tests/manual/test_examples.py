"""The manual's examples work.

A page's `sh` blocks run in order in one shell, in a copy of project/ with the repository's examples/. Each
command must succeed, unless its line ends in `# exits N`; after `# prints TEXT`, that is its last line of
output. A `console` block needs what a test lacks, so only the names of its options are checked.
"""

import re
import shutil
from pathlib import Path

import pytest
from support import REPOSITORY

PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted(REPOSITORY.glob("docs/*.md"))]
CLAIM = re.compile(r"\s+# (prints|exits) (.*)$", re.MULTILINE)
REFUSAL = '#!/bin/sh\necho "an example with $0 belongs in a console block" >&2; exit 1\n'
SECRETS = {"TOKEN": "sample-token-from-a-variable", "ANTHROPIC_API_KEY": "sample-key"}


def blocks(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL))


def as_case(page):
    marks = [pytest.mark.needs("node")] if "--tool node" in blocks(page, "sh") else []
    return pytest.param(page, id=page.name, marks=marks)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", [as_case(page) for page in pages])


def as_check(claim):
    if claim[1] == "exits":
        return f" && status=0 || status=$?; test $status = {int(claim[2])}"
    return r"; printf '\0'"


def run_examples(cloche, script):
    shutil.copytree(Path(__file__).parent / "project", cloche.dir, dirs_exist_ok=True)
    shutil.copytree(REPOSITORY / "examples", cloche.dir / "examples")
    cloche.write(cloche.home / "cloche.h", (REPOSITORY / "include/cloche.h").read_text())
    cloche.write(
        cloche.home / "cloche.pc",
        f"Name: cloche\nDescription: as built\nVersion: 0\nCflags: -I{cloche.home}\n"
        f"Libs: -L{cloche.build} -Wl,-rpath,{cloche.build} -lcloche\n",
    )
    cloche.user.own(cloche.dir)
    # No example may reach a real engine or cluster that this machine has.
    for client in "docker", "podman", "sbatch", "sudo":
        cloche.write(cloche.home / "bin" / client, REFUSAL, 0o755)
    env = {
        "PATH": f"{cloche.home}/bin:{cloche.build}:/usr/bin:/bin",
        "PKG_CONFIG_PATH": cloche.home,
        **SECRETS,
    }
    output = cloche.host("bash", "-exo", "pipefail", "-c", CLAIM.sub(as_check, script), env=env).stdout
    printed = [part.splitlines()[-1:] for part in output.split("\0")[:-1]]
    assert printed == [[text] for verb, text in CLAIM.findall(script) if verb == "prints"]


@pages_with("sh")
def test_the_examples_run(cloche, page, sanitized):
    if sanitized:
        pytest.skip("examples link with the library as users do, without a sanitizer")
    run_examples(cloche, blocks(page, "sh"))


@pytest.mark.parametrize(
    "script", ["false\ntrue", "echo a  # prints b", "true  # prints a", "true  # exits 1"]
)
def test_a_wrong_example_is_noticed(cloche, script):
    with pytest.raises(AssertionError):
        run_examples(cloche, script)


@pages_with("console")
def test_the_other_examples_use_real_options(cloche, page):
    for command, rest in re.findall(r"\bcloche (\w+)(.*)", blocks(page, "console").replace("\\\n", "")):
        known = re.findall(r" (--?[\w-]+)", cloche(command, "--help").stdout)
        assert set(re.findall(r" (--?\w[\w-]*)", re.split(r" -- | \| ", rest)[0])) <= set(known)
