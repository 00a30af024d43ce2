"""How long a masked file shows after the host has saved it, to a worker that reads it in a loop.

Arguments: the path of cloche, and options for it. A gap lasts from the worker's first read that gave the
content to its next that gave none. Prints the share of saves that it saw, and in seconds the median gap, the
99th percentile and the median time of a save.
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
import os, time
print(flush=True)
gaps, first = [], None
while not os.path.exists("done"):
    start = time.monotonic()
    file = os.open(".env", os.O_RDONLY)
    if os.read(file, 99):
        first = first or start
    elif first:
        gaps.append(time.monotonic() - first)
        first = None
    os.close(file)
print(*gaps)
"""

with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    Path(".env").write_text("A=1\n")
    command = [sys.argv[1], "run", *sys.argv[2:], "-C", ".", "python3", "-c", POLLING]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as worker:
        assert worker.stdout
        worker.stdout.readline()
        saves = []
        for _ in range(SAVES):
            start = time.monotonic()
            Path("new").write_text("A=2\n")
            os.rename("new", ".env")
            saves.append(time.monotonic() - start)
            time.sleep(0.01)
        Path("done").touch()
        seen = [float(gap) for gap in worker.stdout.read().split()]
    assert worker.returncode == 0

gaps = sorted(seen) or [0.0]
print(len(seen) / SAVES, statistics.median(gaps), gaps[len(gaps) * 99 // 100], statistics.median(saves))
