"""Draws the headline speed-ups in build/results as a bar chart: chart.py RESULTS_FOLDER > chart.svg"""

import json
import math
import sys
from pathlib import Path
from xml.sax.saxutils import escape

LABEL_WIDTH, PLOT_WIDTH, MARGIN, ROW_HEIGHT, TOP = 370, 380, 50, 24, 56
SCALE = [1, 2, 4, 8, 16, 32, 64, 128]
BAR, INK = "#2b7a78", "#333"

# The area, how the name of its row starts, the peer, and the label in the chart.
HEADLINES = [
    ("launch", "the library: a command in a live", "bubblewrap", "a command in a live sandbox"),
    ("launch", "the library: a fresh sandbox", "bubblewrap", "a fresh sandbox from a pool"),
    ("batch", "5,000 jobs", "xargs, bubblewrap", "a batch of 5,000 jobs"),
    ("named", "cloche exec", "bubblewrap", "cloche exec"),
    ("launch", "cloche run", "bubblewrap", "a cold cloche run"),
    ("named", "cloche exec", "docker exec", "cloche exec"),
    ("images", "run true on an image", "docker run --rm", "a launch on an image"),
    ("relay", "launch with --allow-host", "sandbox-runtime", "a launch with an allowed host"),
    ("relay", "small HTTPS requests", "mitmproxy", "HTTPS requests with an injected key"),
    ("redact", "256 MiB, 100 secrets", "ripgrep", "redacting 100 secrets"),
    ("stages", "diff, 10 files of 50,000", "git diff", "the diff of a stage"),
]


def speedups(results: Path) -> list[tuple[str, float]]:
    """An area that has not run has no file, and a peer that is not installed has no row."""
    return [
        (f"{label}, against {peer}", row["speedup"])
        for area, work, peer, label in HEADLINES
        for path in results.glob(f"{area}.json")
        for row in json.loads(path.read_text())
        if row["work"].startswith(work) and row["peer"] == peer
    ]


def position(speedup: float) -> float:
    bounded = min(max(speedup, SCALE[0]), SCALE[-1])
    return round(LABEL_WIDTH + PLOT_WIDTH * math.log(bounded, SCALE[-1]), 1)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(label: str, speedup: float, y: int) -> list[str]:
    end = position(speedup)
    return [
        text(LABEL_WIDTH - 8, y + 13, label, "end"),
        f'<rect x="{LABEL_WIDTH}" y="{y + 1}" width="{end - LABEL_WIDTH:.1f}" height="15" fill="{BAR}"/>',
        text(round(end + 5, 1), y + 13, f"{speedup:.{int(speedup < 10)}f}x"),
    ]


def chart(rows: list[tuple[str, float]]) -> str:
    width, height = LABEL_WIDTH + PLOT_WIDTH + MARGIN, TOP + ROW_HEIGHT * len(rows) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" '
        f'font-size="12" fill="{INK}">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(width / 2, 20, "How many times as fast as its peer (logarithmic scale)", "middle"),
    ]
    for step in SCALE:
        parts.append(f'<path d="M{position(step)} {TOP - 6}V{height - 8}" stroke="#ddd"/>')
        parts.append(text(position(step), TOP - 12, f"{step}x", "middle"))
    for number, (label, speedup) in enumerate(rows):
        parts += bar(label, speedup, TOP + ROW_HEIGHT * number)
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    print(chart(speedups(Path(sys.argv[1]))))
