"""A C build under `cloche explain`, beside the same build under `cloche run`."""

import shutil
from pathlib import Path

import harness
from harness import Bench
from support import REPOSITORY

SOURCE = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int part%d(const char *text) { return printf("%%zu %%d\\n", strlen(text), atoi(text) + getpid()); }
"""
MAKEFILE = """CFLAGS = -O2 -fPIC -D_GNU_SOURCE -DCLOCHE_VERSION='"0"' -DHELPER_DIRECTORY='"/"' -I. -I..
all.so: $(patsubst %.c,%.o,$(wildcard *.c))
\t$(CC) -shared -o $@ $^
"""


def compare(bench: Bench, work: str, *command: str, runs: int, within: float | None = None) -> None:
    explained = harness.shell(
        'exec "$CLOCHE" explain $WORDS 2>/dev/null', CLOCHE=str(bench.cloche), WORDS=" ".join(command)
    )
    plain = harness.shell('exec "$CLOCHE" run $WORDS', **explained.env)
    bench.compare(work, explained, plain, "cloche run", runs=runs, within=within)


def build(bench: Bench, work: str, folder: Path, within: float | None = None) -> None:
    (folder / "Makefile").write_text(MAKEFILE)
    bench.user.own(folder)
    compare(bench, work, "-C", str(bench.dir), "make", "-sB", "-j2", "-C", str(folder), runs=3, within=within)


def real_code(bench: Bench) -> Path:
    """The lowest folder of Cloche's own source."""
    shutil.copytree(REPOSITORY / "include", bench.dir, dirs_exist_ok=True)
    return Path(shutil.copytree(REPOSITORY / "src/base", bench.dir / "base"))


def one_line_files(bench: Bench, count: int) -> Path:
    """The worst case: the compiler does little but look for headers."""
    folder = bench.dir / f"lines{count}"
    folder.mkdir()
    for number in range(count):
        (folder / f"part{number}.c").write_text(SOURCE % number)
    return folder


def main() -> None:
    with harness.area("explain") as bench:
        compare(bench, "/bin/true", "/bin/true", runs=50)
        build(bench, "a C build", real_code(bench), within=1.3)
        for count in 4, 60:
            build(bench, f"a C build of {count} one-line files", one_line_files(bench, count))


if __name__ == "__main__":
    main()
