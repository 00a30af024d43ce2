"""What the black-box tests and the benchmarks share."""

from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
