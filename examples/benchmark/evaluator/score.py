"""Prints how much of a result is right."""

import json
import sys
from pathlib import Path

dataset, result = map(Path, sys.argv[1:])
expected = (dataset / "private/sorted.txt").read_text().split()
given = (result / "sorted.txt").read_text().split()
in_place = sum(a == b for a, b in zip(expected, given))
print(json.dumps({"correct": given == expected, "in_place": in_place / len(expected)}))
