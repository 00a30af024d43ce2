"""How long a secret shows after the host has saved it, to a worker that reads the file in a loop.

Arguments: a case, the path of cloche, and options for it. The file is "masked" from the start, "clean" before
each save, or "new" at each; for the last two the workspace is read-only. A gap lasts from the worker's first
read that gave the secret to its next that did not. Prints the share of saves that it saw, and in seconds the
median gap, the 99th percentile and the median time of a save.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SAVES = 500
POLLING = """
import os, sys, time
print(flush=True)
gaps, first = [], None
while not os.path.exists("done"):
    start = time.monotonic()
    try:
        file = os.open(sys.argv[1], os.O_RDONLY)
    except FileNotFoundError:
        continue
    if b"TOKEN" in os.read(file, 99):
        first = first or start
    elif first:
        gaps.append(time.monotonic() - first)
        first = None
    os.close(file)
print(*gaps)
"""

with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    case, cloche, *options = sys.argv[1:]
    saved = Path(".envrc" if case == "clean" else ".env")
    if case != "new":
        saved.write_text("A=1\n")
    profile = [] if case == "masked" else ["--profile=strict"]
    command = [cloche, "run", *profile, *options, "-C", ".", "python3", "-c", POLLING, str(saved)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as worker:
        assert worker.stdout
        worker.stdout.readline()
        saves: list[float] = []
        for _ in range(SAVES):
            time.sleep(0.005 if saves else 0.1)
            start = time.monotonic()
            Path("new").write_text("TOKEN=made-up-value\n")
            os.rename("new", saved)
            saves.append(time.monotonic() - start)
            time.sleep(0.01)
            if case == "clean":
                saved.write_text("A=1\n")
            elif case == "new":
                saved.unlink()
        Path("done").touch()
        seen = [float(gap) for gap in worker.stdout.read().split()]
    assert worker.returncode == 0

gaps = sorted(seen) or [0.0]
print(len(seen) / SAVES, statistics.median(gaps), gaps[len(gaps) * 99 // 100], statistics.median(saves))
