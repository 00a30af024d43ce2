"""A C build under `cloche explain`, beside the same build under `cloche run`."""

import harness
from harness import Bench, Command

SOURCE = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int part%d(const char *text) { return printf("%%zu %%d\\n", strlen(text), atoi(text) + getpid()); }
"""
MAKEFILE = """CFLAGS = -O2 -fPIC
all.so: $(patsubst %.c,%.o,$(wildcard *.c))
\t$(CC) -shared -o $@ $^
"""


def compare(bench: Bench, work: str, *command: str, runs: int, within: float | None = None) -> None:
    explained = harness.shell(
        'exec "$CLOCHE" explain $WORDS 2>/dev/null', CLOCHE=str(bench.cloche), WORDS=" ".join(command)
    )
    plain = harness.shell('exec "$CLOCHE" run $WORDS', **explained.env)
    bench.compare(work, explained, plain, "cloche run", runs=runs, within=within)


def build(bench: Bench, files: int, runs: int) -> None:
    """Small files are the worst case: the compiler does little but look for headers."""
    folder = bench.dir / f"project{files}"
    bench.time(Command(["mkdir", folder]), runs=0)
    (folder / "Makefile").write_text(MAKEFILE)
    for number in range(files):
        (folder / f"part{number}.c").write_text(SOURCE % number)
    compare(
        bench,
        f"a C build of {files} small files",
        "-C",
        str(folder),
        "make",
        "-sB",
        "-j2",
        runs=runs,
        within=1.3,
    )


def main() -> None:
    with harness.area("explain") as bench:
        compare(bench, "/bin/true", "/bin/true", runs=50)
        build(bench, 4, runs=11)
        build(bench, 100, runs=3)


if __name__ == "__main__":
    main()
