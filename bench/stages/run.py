"""`stage diff` and `stage apply` beside `git diff` of the same change, in checkouts of two sizes."""


import harness
from harness import Bench, Command, shell

GIT = "git -c user.name=B -c user.email=b@example.org -c gc.auto=0"
RUNS = 7


def make_checkout(bench: Bench, name: str, files: int) -> None:
    """All files have one content, so that git has only one to store."""
    text = "".join(f"line {number}\n" for number in range(100))
    for number in range(files):
        folder = bench.dir / name / f"{number // 1000}" / f"{number // 25 % 40}"
        if number % 25 == 0:
            folder.mkdir(parents=True)
        (folder / f"{number}.c").write_text(text)
    bench.user.own(bench.dir / name)
    # Git reads again each file that is as new as its index.
    bench.time(shell(f"cd {name}; sleep 1; git init -q && git add . && {GIT} commit -qm first"), runs=0)


def compare(bench: Bench, name: str, files: int, changed: int, faster: float | None) -> None:
    """After the first apply, the checkout has the change for `git diff` to show."""
    env = {"CLOCHE_HOME": str(bench.dir / "home")}
    paths = [f"{n // 1000}/{n // 25 % 40}/{n}.c" for n in range(0, files, files // changed)]
    edit = ["sh", "-c", 'for path; do echo more >> "$path"; done', "sh", *paths]
    work = Command([bench.cloche, "run", "-C", name, "--stage", name, "--", *edit], env)
    diff, apply = (Command([bench.cloche, "stage", action, name], env) for action in ("diff", "apply"))
    peer = Command(["git", "-C", name, "diff"])

    _, diff_time, apply_time, peer_time = bench.time(work, diff, apply, peer, runs=RUNS)
    for action, seconds in ("diff", diff_time), ("apply", apply_time):
        bench.row(f"{action}, {changed:,} files of {files:,}", seconds, peer_time, "git diff", faster=faster)


def main() -> None:
    with harness.area("stages") as bench:
        make_checkout(bench, "small", 1000)
        make_checkout(bench, "large", 50_000)
        compare(bench, "small", 1000, 10, None)
        compare(bench, "large", 50_000, 10, 2)
        compare(bench, "large", 50_000, 1000, None)


if __name__ == "__main__":
    main()
