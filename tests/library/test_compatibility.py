"""A program that was built against release 0.1 runs on this library."""

import re
from pathlib import Path

import pytest

from support import REPOSITORY

RELEASE = Path(__file__).parent / "release-0.1"
# Callers allocate these. The library owns the others, which may grow at their end.
FIXED_SIZE = ["cloche_error", "cloche_counts", "cloche_output"]


def released_header():
    return re.sub(r"/\*.*?\*/", "", (RELEASE / "cloche.h").read_text(), flags=re.DOTALL)


def released_functions():
    return re.findall(r"\b(cloche_\w+)\(", released_header())


@pytest.mark.parametrize("versioned", [True, False], ids=["as released", "without versions"])
def test_an_old_program_runs(cloche, sanitized, versioned):
    if sanitized:
        pytest.skip("the old program has no sanitizer's runtime")
    for name in "cloche.h", "program.c":
        cloche.write(name, (RELEASE / name).read_text())
    # Of the old library, the linker sees only the soname and the symbols.
    cloche.write("old.c", "".join(f"void {name}(void) {{}}\n" for name in released_functions()))
    cloche.write("old.map", "CLOCHE_1 { global: cloche_*; };")
    versions = ["-Wl,--version-script=old.map"] if versioned else []
    cloche.host("cc", "-shared", "-fPIC", "-Wl,-soname,libcloche.so.0", *versions, "old.c", "-o", "old.so")
    every_function = [f"-Wl,--undefined={name}" for name in released_functions()]
    cloche.host("cc", "program.c", "old.so", *every_function, "-o", "program")

    result = cloche.host("./program", env={"LD_LIBRARY_PATH": cloche.build, "LD_BIND_NOW": "1"})

    assert result.stdout.splitlines() == [
        "125 2 cannot read /absent: No such file or directory, intact",
        "1 3 [REDACTED]",
        "err",
        "[REDACTED] 13 1",
    ]
    assert result.stderr == ""


def test_the_released_functions_keep_their_version(cloche):
    listing = cloche.host("nm", "--dynamic", "--defined-only", cloche.build / "libcloche.so").stdout
    assert sorted(re.findall(r" T (\w+)@@CLOCHE_1$", listing, re.MULTILINE)) == sorted(released_functions())


def layout_expressions():
    header = released_header()
    yield from (f"sizeof({name})" for name in FIXED_SIZE)
    yield from re.findall(r"^ +(CLOCHE_\w+)", header, re.MULTILINE)
    for name, body in re.findall(r"typedef struct (\w+) {(.*?)}", header, re.DOTALL):
        for field in re.findall(r"(\w+)(?:\[\d+\])?[,;]", body):
            yield f"offsetof({name}, {field})"
            # The error's kind took the last bytes of its message.
            if field != "message":
                yield f"sizeof((({name} *)0)->{field})"


def test_sizes_offsets_and_constants_are_as_released(cloche):
    lines = "".join(f'printf("{text} %zu\\n", (size_t){text});\n' for text in layout_expressions())
    cloche.write("layout.c", f'#include <stdio.h>\n#include "cloche.h"\nint main(void) {{ {lines} }}')

    def layout(folder):
        cloche.write("cloche.h", (folder / "cloche.h").read_text())
        return cloche.host("sh", "-c", "cc layout.c && ./a.out").stdout.splitlines()

    released = layout(RELEASE)
    assert {"sizeof(cloche_error) 1024", "offsetof(cloche_result, record) 152"} <= set(released)
    assert layout(REPOSITORY / "include") == released


def test_the_released_prototypes_still_hold(cloche):
    """C refuses a second declaration of a function that differs from the first."""
    prototypes = re.findall(r"^\w[^;{}#]*\bcloche_\w+\([^;]*;", released_header(), re.MULTILINE)
    assert len(prototypes) == len(released_functions())
    header = (REPOSITORY / "include/cloche.h").read_text()
    cloche.host("cc", "-Werror", "-fsyntax-only", cloche.write("both.c", header + "\n".join(prototypes)))
