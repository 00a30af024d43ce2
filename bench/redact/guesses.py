"""How often a value from an env file is taken for what it is not."""

import random
import re
import string
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

ROUNDS = 10
RANDOM = random.Random(1)
ALPHANUMERIC = string.ascii_letters + string.digits
ALPHABETS = {
    "a": ALPHANUMERIC,
    "b": ALPHANUMERIC + "+/",
    "d": string.digits,
    "h": string.digits + "abcdef",
    "l": string.digits + string.ascii_lowercase,
    "p": ALPHANUMERIC + "!#$%&*@^-_",
    "u": string.digits + string.ascii_uppercase,
}


def fill(form: str) -> str:
    return re.sub(r"{(\w)(\d+)}", lambda m: "".join(RANDOM.choices(ALPHABETS[m[1]], k=int(m[2]))), form)


def measure(cloche: str | Path, keeps_names: bool) -> None:
    lines = Path(__file__).with_name("settings.txt").read_text().splitlines()
    entries = [re.split("[ =]", line, maxsplit=2) for line in lines if not line.startswith("#")]
    names = [name if keeps_names else f"V{i}" for i, (_, name, _) in enumerate(entries)]
    wrong = {"secret": Counter[str](), "plain": Counter[str]()}
    for _ in range(ROUNDS):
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
        print(f"{kind}: {counts.total()} of {ROUNDS * len(counts)} wrong", dict(+counts))
