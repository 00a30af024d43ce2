"""Redaction beside ripgrep and Hyperscan, its worst cases, and its false hits."""

import base64
import os
import random
import re
import string
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

import harness
from harness import Bench, Command

MIB = 1024 * 1024
SIZE = 256 * MIB
SOURCES = ["/var/log", "/usr/share/go", "/usr/lib/python3", "/usr/include"]
RANDOM = random.Random(1)
ALPHANUMERIC = string.ascii_letters + string.digits
MARKS = "!#%&()*+/<>?@[]^{|}~"
ALPHABETS = {
    "a": ALPHANUMERIC,
    "b": ALPHANUMERIC + "+/",
    "d": string.digits,
    "h": string.digits + "abcdef",
    "l": string.digits + string.ascii_lowercase,
    "p": ALPHANUMERIC + "!#$%&*@^-_",
    "u": string.digits + string.ascii_uppercase,
}


def tokens(count: int, size: int = 32) -> list[str]:
    return ["".join(RANDOM.choices(string.ascii_letters + string.digits, k=size)) for _ in range(count)]


def real_text() -> bytes:
    """This machine's logs and source code, repeated if there is too little."""
    text = bytearray()
    for folder in SOURCES:
        for path in sorted(Path(folder).resolve().rglob("*")):
            if path.suffix in (".log", ".go", ".py", ".h") and len(text) < SIZE:
                try:
                    text += path.read_bytes().replace(b"\0", b"")
                except OSError:
                    continue
    print(f"{min(len(text), SIZE) // MIB} MiB of the text are distinct")
    return bytes((text * (SIZE // len(text) + 1))[:SIZE])


def save(bench: Bench, name: str, content: bytes) -> Path:
    path = bench.dir / name
    path.write_bytes(content)
    path.chmod(0o644)
    return path


def redact(bench: Bench, secrets: list[str], text: Path) -> Command:
    values = save(
        bench, "secrets.env", "".join(f"S{i}={value}\n" for i, value in enumerate(secrets)).encode()
    )
    return Command([bench.cloche, "redact", "--secrets-file", values], stdin=text)


def against_ripgrep(bench: Bench, text: Path) -> None:
    sample = text.read_bytes()[: 32 * MIB]
    coloured = re.sub(rb"(?m)^\s*(\S*)(.*)$", b"\033[1;32m\\1\033[0m\\2", sample)
    colour = save(bench, "colour", (coloured * 10)[:SIZE])
    short = [token for size in range(4, 8) for token in tokens(1, size)]
    for work, secrets, source, faster in [
        ("1 secret", tokens(1), text, 4),
        ("100 secrets", tokens(100), text, 8),
        ("1,000 secrets", tokens(1000), text, 8),
        ("4 secrets of 4 to 7 bytes", short, text, 2),
        ("the same and 100 long ones", short + tokens(100), text, 2),
        ("10 secrets, colour on every line", tokens(10), colour, 2),
    ]:
        patterns = save(bench, "patterns", "\n".join(secrets).encode())
        ripgrep = Command(["bash", "-c", f"rg -F -f {patterns} --passthru -r X; (($? < 2))"], stdin=source)
        ours = redact(bench, secrets, source)
        bench.compare(f"256 MiB, {work}", ours, ripgrep, "ripgrep", runs=3, faster=faster, memory=True)


def library(bench: Bench, text: Path, size: int, write_size: int, secrets: list[str]) -> list[float]:
    program = bench.build / "bench/redact/redact-library"
    return [float(word) for word in bench.output(program, text, str(size), str(write_size), *secrets).split()]


def against_hyperscan(bench: Bench, text: Path) -> None:
    for count in 10, 100:
        for name, size in ("64 KiB", 65536), ("256 MiB", SIZE):
            ours, theirs, short = library(bench, text, size, 65536, tokens(count))
            bench.row(f"library with set-up, {count} secrets, {name}", ours, theirs, "Hyperscan", faster=2)
        print(f"a 40-byte string, {count} secrets: {short:.0f} ns")


def worst_cases(bench: Bench, text: Path) -> None:
    token, huge = tokens(1)[0], tokens(1, MIB)[0]
    for work, secret, unit in [
        ("one repeated byte", "a" * 31 + "b", "a"),
        ("near misses", token, token[:-1]),
        ("a match on every line", token, f"request with {token} was served\n"),
        ("a 1 MiB secret", huge, huge[:-1]),
    ]:
        content = unit.encode() * (40 * MIB // len(unit))
        large = redact(bench, [secret], save(bench, "large", content))
        small = redact(bench, [secret], save(bench, "small", content[: 4 * MIB]))
        bench.compare(f"40 MiB, {work}", large, small, "a tenth", runs=1, within=12, memory=True)
    many, few = (library(bench, text, size, 1, [token])[0] for size in (10**6, 10**5))
    bench.row("1 MB, one byte a write", many, few, "a tenth", within=12)


def backwards_in_percent(text: bytes) -> bytes:
    return quote(b"\n".join(text.splitlines()[::-1])).encode()


def eight_passwords(alphabet: str, *inserted: str) -> Callable[[], str]:
    def password() -> str:
        characters = RANDOM.choices(alphabet, k=5 if inserted else 6)
        for text in inserted:
            characters.insert(RANDOM.randrange(1, len(characters)), text)
        return "".join(characters)

    return lambda: " ".join("KEY=" + password() for _ in range(8))


def long_secrets(bench: Bench, text: Path) -> None:
    def printed(size: int, line: Callable[[], str], encode: Callable[[bytes], bytes]) -> Command:
        lines = save(bench, f"lines-{size}", os.fsencode("\n".join(line() for _ in range(size // 16)))[:size])
        output = save(bench, f"printed-{size}", encode(lines.read_bytes()))
        return Command([bench.cloche, "redact", "--secret", f"S=file:{lines}"], stdin=output)

    shapes: dict[str, Callable[[], str]] = {
        "16-byte lines": lambda: tokens(1, 16)[0],
        "76-byte lines": lambda: tokens(1, 76)[0],
        "two lines in any order": lambda: RANDOM.choice(["a1" * 10, "b2 " * 7]),
        "lines that overlap": lambda: "a" * RANDOM.randrange(900) + "1" + "a" * RANDOM.randrange(100),
        "short entries that start alike": lambda: "KEY={} TOKEN={}".format(*tokens(2, 6)),
        "passwords with punctuation": lambda: "DATABASE_PASSWORD="
        + "".join(RANDOM.choices(MARKS + "ab1", k=12)),
        "entries of six punctuation marks": lambda: " ".join(
            "KEY=" + "".join(RANDOM.choices(MARKS, k=6)) for _ in range(3)
        ),
        "eight passwords a line": eight_passwords(string.punctuation),
        "passwords with ESC": eight_passwords(string.punctuation, "\033"),
        "passwords with colour and CR": eight_passwords(string.punctuation, "\r", "\033[1m"),
        "passwords with invalid UTF-8": eight_passwords(string.punctuation, "\udcff"),
        "passwords of quotes and backslashes": eight_passwords("\"'\\abn;&"),
    }
    cases: list[tuple[str, Callable[[], str], Callable[[bytes], bytes]]]
    cases = [(shape, line, bytes) for shape, line in shapes.items()]
    cases.append(("lines that overlap, in base64", shapes["lines that overlap"], base64.encodebytes))
    marks = shapes["entries of six punctuation marks"]
    cases.append(("such entries, backwards in percent-encoding", marks, backwards_in_percent))
    for shape, line, encode in cases:
        large, small = printed(MIB, line, encode), printed(MIB // 10, line, encode)
        work = f"printing a 1 MiB secret of {shape}"
        bench.compare(work, large, small, "a tenth", runs=3, within=14, memory=True)


def false_hits(bench: Bench, text: Path) -> None:
    secrets = [prefix + token for prefix in ["", "ghp_", "sk-ant-api03-", "AKIA"] for token in tokens(25, 20)]
    secrets += [f"postgres://app:{password}@db.example.org/main" for password in tokens(25, 12)]
    command = redact(bench, secrets, text)
    command.stdout = output = bench.dir / "output"
    bench.time(command, runs=0)
    hits = output.read_bytes().count(b"[REDACTED]") - text.read_bytes().count(b"[REDACTED]")
    print(f"false hits of {len(secrets)} tokens and URLs in 256 MiB: {hits}")


def fill(form: str) -> str:
    return re.sub(r"{(\w)(\d+)}", lambda m: "".join(RANDOM.choices(ALPHABETS[m[1]], k=int(m[2]))), form)


def wrong_guesses(cloche: str | Path, keeps_names: bool) -> None:
    """How often a value from an env file is taken for what it is not."""
    rounds = 10
    lines = Path(__file__).with_name("settings.txt").read_text().splitlines()
    entries = [re.split("[ =]", line, maxsplit=2) for line in lines if not line.startswith("#")]
    names = [name if keeps_names else f"V{i}" for i, (_, name, _) in enumerate(entries)]
    wrong = {"secret": Counter[str](), "plain": Counter[str]()}
    for _ in range(rounds):
        with tempfile.NamedTemporaryFile("w") as file:
            file.writelines(
                f"{name}='{fill(entry[2])}'\n" for name, entry in zip(names, entries, strict=True)
            )
            file.flush()
            command = [cloche, "run", "--profile=trusted", "--env-file", file.name, "--", "printenv", *names]
            shown = subprocess.check_output(command, text=True).splitlines()
        for (label, name, _), text in zip(entries, shown, strict=True):
            wrong[label][name] += ("[REDACTED]" in text) != (label == "secret")
    for label, counts in wrong.items():
        kind = f"{label} values under {'their own' if keeps_names else 'neutral'} names"
        print(f"{kind}: {counts.total()} of {rounds * len(counts)} wrong", dict(+counts))


def guessing(bench: Bench, text: Path) -> None:
    for keeps_names in True, False:
        wrong_guesses(bench.cloche, keeps_names)


def main() -> None:
    with harness.area("redact") as bench:
        text = save(bench, "text", real_text())
        for part in against_ripgrep, against_hyperscan, worst_cases, long_secrets, false_hits, guessing:
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(bench, text)


if __name__ == "__main__":
    main()
