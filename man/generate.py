#!/usr/bin/env python3
"""generate.py CLOCHE TEMPLATE: fills in a man page, a completion script or the reference.

Everything comes from the program's --help, and so from its tables of commands and settings. A line
`@name@` in the template becomes the lines of the function of that name.
"""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

# The heading of the options that belong to one command.
OWN = "Options"
OPTION = re.compile(r"^  (?:-(\w), |    )--(\S+)(?: (\S+))?\s\s+(.+)$", re.MULTILINE)

# What to complete, by an option's name or else by the first placeholder in its value.
KINDS = {
    **dict.fromkeys(["FILE", "PATH", "SPEC", "SRC"], "files"),
    **dict.fromkeys(["env", "public", "secret", "secret-as-file"], "variables"),
    "DIR": "directories",
    "tool": "programs",
    "image": "images",
    "stage": "stages",
    "preset": "presets",
}


@dataclass(frozen=True)
class Option:
    letter: str
    name: str
    value: str
    help: str

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def choices(self) -> list[str]:
        return [word for word in self.value.split("|") if re.fullmatch("[a-z0-9]+", word)]

    @property
    def kind(self) -> str:
        keys = [self.name, *re.findall("[A-Z]+", self.value)[:1]]
        return next((KINDS[key] for key in keys if key in KINDS), "nothing")


@dataclass
class Command:
    name: str
    summary: str
    usage: str
    groups: dict[str, list[Option]]

    @property
    def options(self) -> list[Option]:
        return [option for group in self.groups.values() for option in group]

    @property
    def operands(self) -> str:
        """What to complete after the options."""
        if "PROGRAM" in self.usage:
            return "sandbox-program" if self.usage.startswith("NAME") else "program"
        if self.usage.startswith("NAME"):
            return "nothing" if self.name == "start" else "sandboxes"
        if " | " in self.usage:
            return "stage-action" if self.name == "stage" else "action"
        return "files" if self.usage[:1].isupper() else "nothing"

    @property
    def sentence(self) -> str:
        shared = ", ".join(heading for heading in self.groups if heading != OWN)
        return f"{self.summary[0].upper()}{self.summary[1:]}." + (shared and f" Shared options: {shared}.")


def read_commands(program: str) -> Iterator[Command]:
    def read_help(*command: str) -> str:
        return subprocess.check_output([program, *command, "--help"], text=True)

    for name, summary in re.findall(r"^  (\w+) +(.+)$", read_help(), re.MULTILINE):
        text = read_help(name)
        usage = text.splitlines()[0].removeprefix(f"Usage: cloche {name} ")
        groups = {
            heading: [Option(*fields) for fields in OPTION.findall(body)]
            for heading, body in re.findall(r"^(\w[\w ]*):\n((?: .*\n)+)", text, re.MULTILINE)
        }
        yield Command(name, summary, usage, groups)


def shared_groups(commands: list[Command]) -> dict[str, list[Option]]:
    return {name: group for command in commands for name, group in command.groups.items() if name != OWN}


def markdown_table(options: list[Option]) -> Iterator[str]:
    yield from ["| option | meaning |", "| --- | --- |"]
    for option in options:
        label = f"{', '.join(option.spellings)} {option.value}".strip()
        cells = f"`{label}`", option.help.replace("*", r"\*")
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
    yield ""


def markdown(commands: list[Command]) -> Iterator[str]:
    yield from ["## Commands", ""]
    for command in commands:
        yield from [f"### {command.name}", "", f"`cloche {command.name} {command.usage}`", ""]
        yield from [command.sentence, ""]
        if OWN in command.groups:
            yield from markdown_table(command.groups[OWN])
    yield from ["## Shared options", ""]
    for heading, options in shared_groups(commands).items():
        yield from [f"### {heading}", "", *markdown_table(options)]


def roff_text(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-")


def roff_list(options: list[Option]) -> Iterator[str]:
    for option in options:
        label = ", ".join(rf"\fB{roff_text(spelling)}\fR" for spelling in option.spellings)
        yield from [".TP", rf"{label} \fI{roff_text(option.value)}\fR", roff_text(option.help)]


def roff(commands: list[Command]) -> Iterator[str]:
    yield ".SH COMMANDS"
    for command in commands:
        yield f".SS cloche {command.name} {roff_text(command.usage)}"
        yield from [roff_text(command.sentence), *roff_list(command.groups.get(OWN, []))]
    yield ".SH SHARED OPTIONS"
    for heading, options in shared_groups(commands).items():
        yield from [f".SS {heading}", *roff_list(options)]


def quote(text: str) -> str:
    """For all three shells."""
    return "'" + text.replace("'", "'\\''") + "'"


def bash(commands: list[Command]) -> Iterator[str]:
    yield f"    '') words={quote(' '.join(command.name for command in commands))} ;;"
    for command in commands:
        names = " ".join(f"--{option.name}" for option in command.options)
        values = " ".join(
            f"[{spelling}]={quote(' '.join([option.kind, *option.choices]))}"
            for option in command.options
            for spelling in option.spellings
            if option.value
        )
        yield f"    {command.name}) operands={command.operands} words={quote(names)} values=({values}) ;;"


def zsh(commands: list[Command]) -> Iterator[str]:
    for command in commands:
        yield f"    summaries+=({quote(f'{command.name}:{command.summary}')})"
        yield f"    [[ $words[2] == {command.name} ]] && operands={command.operands} specs=("
        for option in command.options:
            description = re.sub(r"[\[\]:]", r"\\\g<0>", option.help)
            label = option.value.replace(":", r"\:")
            value = label and f":{label}:{{_cloche_value {' '.join([option.kind, *option.choices])}}}"
            for spelling in option.spellings:
                joint = value and ("=" if spelling.startswith("--") else "+")
                yield "        " + quote(f"*{spelling}{joint}[{description}]{value}")
        yield "    )"


def fish(commands: list[Command]) -> Iterator[str]:
    for command in commands:
        yield f"complete -c cloche -n __cloche_needs_command -a {command.name} -d {quote(command.summary)}"
        yield f"complete -c cloche -n '__cloche_in {command.name}' -a '(__cloche_value {command.operands})'"
    options = dict.fromkeys(option for command in commands for option in command.options)
    for option in options:
        takers = " ".join(command.name for command in commands if option in command.options)
        letter = option.letter and f" -s {option.letter}"
        value = option.value and f" -x -a '(__cloche_value {' '.join([option.kind, *option.choices])})'"
        condition = f"-n '__cloche_takes_options {takers}'"
        yield f"complete -c cloche {condition}{letter} -l {option.name}{value} -d {quote(option.help)}"
    valued = dict.fromkeys(spelling for option in options if option.value for spelling in option.spellings)
    yield f"set -g __cloche_options_with_value {' '.join(valued)}"
    launchers = (command.name for command in commands if command.operands.endswith("program"))
    yield f"set -g __cloche_commands_with_program {' '.join(launchers)}"


def main(program: str, template: str) -> None:
    commands = list(read_commands(str(Path(program).absolute())))
    parts: list[Callable[[list[Command]], Iterator[str]]] = [markdown, roff, bash, zsh, fish]
    text = Path(template).read_text()
    for part in parts:
        text = text.replace(f"@{part.__name__}@", "\n".join(part(commands)).rstrip())
    sys.stdout.write(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
