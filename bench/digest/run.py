"""The tree hash, through `cloche plan --input`, beside sha256sum on a ready-made list of the same files."""

import random
import shutil
from collections.abc import Iterable

import harness
from harness import Bench, Command

MIB = 2**20
SMALL_FILES = 100_000


def compare(bench: Bench, work: str, files: Iterable[tuple[str, int]]) -> None:
    """`files` has the name and size of each."""
    tree, listing = bench.dir / "tree", bench.dir / "list"
    block = random.randbytes(MIB)
    with listing.open("w") as names:
        for name, size in files:
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            with (tree / name).open("wb") as file:
                file.writelines(block[: size - start] for start in range(0, size, MIB))
            print(f"tree/{name}", file=names)
    bench.user.own(bench.dir)

    ours = Command([bench.cloche, "plan", "--input", "tree", "--", "true"])
    theirs = Command(["xargs", "sha256sum"], stdin=listing)
    bench.compare(work, ours, theirs, "sha256sum", runs=3, faster=2, memory=True)
    shutil.rmtree(tree)


def main() -> None:
    random.seed(1)
    nested = ((f"{n // 2500}/{n // 50}/{n}.txt", random.randrange(2048)) for n in range(SMALL_FILES))
    flat = ((f"sample-{n}.txt", 100) for n in range(SMALL_FILES))
    with harness.area("digest") as bench:
        compare(bench, "1 GiB in one file", [("data", 1024 * MIB)])
        compare(bench, "1 GiB in 16 files", ((f"part-{n}", 64 * MIB) for n in range(16)))
        compare(bench, "100,000 files up to 2 KiB, in 2,000 folders", nested)
        compare(bench, "100,000 files of 100 bytes, in one folder", flat)


if __name__ == "__main__":
    main()
