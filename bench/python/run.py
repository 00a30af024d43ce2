"""The Python package, beside subprocess.run of bubblewrap."""

import shutil
from pathlib import Path

import harness
from bubblewrap import DEFAULT_VIEW
from support.python import lay_out_package

PEER = "subprocess.run of bubblewrap"

with harness.area("python") as area:
    timer = shutil.copy(Path(__file__).with_name("timer.py"), area.dir)
    lay_out_package(area.dir, area.build)
    peer, live, pooled, cold, awaited, peer_large, large = map(
        float, area.output("python3", timer, *DEFAULT_VIEW).split()
    )
    area.row("Python: Sandbox.exec", live, peer, PEER, faster=5)
    area.row("Python: Pool.run", pooled, peer, PEER, faster=3.5)
    area.row("Python: run", cold, peer, PEER, faster=1.8)
    area.row("Python: Sandbox.exec_async", awaited, peer, PEER)
    area.row("Python: run, capturing 64 MiB", large, peer_large, PEER)
