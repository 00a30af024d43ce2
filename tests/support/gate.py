"""Holds a launch between reading its sources and judging them."""

import os


def start_held(cloche, *arguments):
    """Cloche has read the sources among the arguments once it opens a later one, which is a FIFO."""
    gate = cloche.dir.parent / "gate"
    os.mkfifo(gate, 0o644)
    running = cloche.start(*arguments, f"--env-file={gate}", "true")
    return running, gate.open("w")
