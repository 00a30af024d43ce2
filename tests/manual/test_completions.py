"""Completion in the real shells: a line is typed with a Tab, and run with `cloche` printing its arguments."""

import os
import pty
import re
import select
import shutil

import pytest
from support.processes import DEADLINE
from support.stage import BUILD

# Each shell's command, and what it is told first.
SHELLS = {
    "bash": ("bash --norc -i", ". /usr/share/bash-completion/bash_completion; . ~/completions/cloche"),
    "zsh": ("zsh -f -i", "fpath=(~/completions $fpath); autoload compinit; compinit -u -D"),
    "fish": ("fish --no-config -i", "set fish_complete_path ~/completions"),
}

STAND_IN = r"""#!/bin/sh
[ "$*" != "image ls" ] || exec printf 'NAME  DIGEST\npython:slim  sha256:0\n'
[ "$*" != presets ] || exec printf 'NAME  FROM\nclaude  shipped\n'
[ "$*" != "stage ls" ] || exec printf 'NAME  AGE\ntypo  1 s\n'
[ "$*" != ps ] || exec printf 'NAME  PID\ndevelop  1\n'
printf '<%s>\n' "$*"
"""

LINES = {
    "doc": "doctor",
    "run --secrets-f": "run --secrets-file",
    "run --profile re": "run --profile restricted",
    "run --profile=re": "run --profile=restricted",
    "run --relay anth": "run --relay anthropic",
    "run --preset cl": "run --preset claude",
    "run --env-file notes": "run --env-file notes.txt",
    "run -C no": "run -C notebooks",
    "run --secret UNUSUAL_": "run --secret UNUSUAL_TOKEN",
    "run --secret A=file:notes": "run --secret A=file:notes.txt",
    "run --tool unusual-": "run --tool unusual-program",
    "run --image pyth": "run --image python:slim",
    "run --timeout 5s unusual-": "run --timeout 5s unusual-program",
    "run -e A=b --profile=strict -- unusual-": "run -e A=b --profile=strict -- unusual-program",
    "run -C . cat notes": "run -C . cat notes.txt",
    "run unusual-program --secrets-f": "run unusual-program --secrets-f",
    "start dev --idl": "start dev --idle",
    "exec dev": "exec develop",
    "exec develop --det": "exec develop --detach",
    "exec develop -e A=b -- unusual-": "exec develop -e A=b -- unusual-program",
    "exec develop cat notes": "exec develop cat notes.txt",
    "stop dev": "stop develop",
    "redact --prof": "redact --prof",
    "batch --resu": "batch --resume",
    "batch notes": "batch notes.txt",
    "run --stage ty": "run --stage typo",
    "stage ap": "stage apply",
    "stage diff ty": "stage diff typo",
    "stage apply typo notes": "stage apply typo notes.txt",
    "stage rm other ty": "stage rm other typo",
    "image lo": "image load",
    "image load notes": "image load notes.txt",
    "image rm pyth": "image rm python:slim",
}


def read_arguments(terminal):
    seen = b""
    while not (found := re.search(rb"<([^<>\x1b]*)>\r\n", seen)):
        assert select.select([terminal], [], [], DEADLINE)[0], seen
        seen += os.read(terminal, 4096)
    return found[1].decode().rstrip("/")


@pytest.mark.parametrize("shell", [pytest.param(name, marks=pytest.mark.needs(name)) for name in SHELLS])
def test_a_tab_completes(cloche, shell, sanitized):
    if sanitized:
        pytest.skip("it runs no program that has a sanitizer")
    command, setup = SHELLS[shell]
    cloche.user.own(shutil.copytree(BUILD / "completions", cloche.home / "completions"))
    cloche.write(cloche.home / "bin/cloche", STAND_IN, 0o755)
    cloche.write(cloche.home / "bin/unusual-program", "", 0o755)
    cloche.write("notes.txt")
    cloche.mkdir("notebooks")
    env = {"PATH": f"{cloche.home}/bin:/usr/bin:/bin", "TERM": "xterm", "UNUSUAL_TOKEN": "1"}
    terminal, other_end = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], other_end)
    cloche.start_host("setsid", "--ctty", *command.split(), env=env, start_new_session=False, **streams)

    def enter(line):
        os.write(terminal, f"{line}\n".encode())
        return read_arguments(terminal)

    try:
        enter(f"{setup}; cloche ready")
        assert {typed: enter(f"cloche {typed}\t") for typed in LINES} == LINES
    finally:
        os.close(terminal)
        os.close(other_end)
