"""Draws the speed-ups in build/results as a bar chart: chart.py RESULTS_FOLDER > chart.svg"""

import json
import math
import sys
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

LABEL_WIDTH, PLOT_WIDTH, MARGIN, ROW_HEIGHT, TOP = 520, 380, 50, 18, 52
SCALE = [0.25, 0.5, 1, 2, 4, 8, 16, 32, 64]
MET, MISSED, INK = "#2b7a78", "#d1662d", "#333"


def position(speedup: float) -> float:
    bounded = min(max(speedup, SCALE[0]), SCALE[-1])
    return round(LABEL_WIDTH + PLOT_WIDTH * math.log(bounded / SCALE[0], SCALE[-1] / SCALE[0]), 1)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def line(x: float, top: float, bottom: float, colour: str) -> str:
    return f'<path d="M{x} {top}V{bottom}" stroke="{colour}"/>'


def bar(row: dict[str, Any], y: int) -> list[str]:
    start, end = sorted([position(1), position(row["speedup"])])
    target = position(float(row["target"].strip(">= x")))
    colour = MET if row["met"] else MISSED
    return [
        text(LABEL_WIDTH - 8, y + 11, f"{row['work']}, against {row['peer']}", "end"),
        f'<rect x="{start}" y="{y + 2}" width="{end - start:.1f}" height="11" fill="{colour}"/>',
        line(target, y, y + 15, INK),
        text(round(max(end, target) + 5, 1), y + 11, f"{row['speedup']:.3g}x"),
    ]


def chart(rows: list[dict[str, Any]]) -> str:
    width, height = LABEL_WIDTH + PLOT_WIDTH + MARGIN, TOP + ROW_HEIGHT * len(rows) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" '
        f'font-size="11" fill="{INK}">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(width / 2, 18, "How many times as fast as its peer; a stroke marks the target", "middle"),
    ]
    for step in SCALE:
        parts.append(line(position(step), TOP - 6, height - 8, "#999" if step == 1 else "#e4e4e4"))
        parts.append(text(position(step), TOP - 12, f"{step:g}x", "middle"))
    for number, row in enumerate(rows):
        parts += bar(row, TOP + ROW_HEIGHT * number)
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    results = [
        row for path in sorted(Path(sys.argv[1]).glob("*.json")) for row in json.loads(path.read_text())
    ]
    print(chart([row for row in results if row["target"].startswith(">=")]))
