"""Canonical JSON has the shortest digits of each number, as Python's repr does, in any locale."""

import json
import math
import random
import struct
from decimal import Decimal

PROGRAM = "tests/c/digest/print-canonical"


def test_shortest_digits(cloche):
    chance = random.Random(1)
    numbers = [number for (number,) in struct.iter_unpack("d", chance.randbytes(8 * 3000))]
    numbers += [round(chance.uniform(-1000, 1000), chance.randrange(8)) for _ in range(1000)]
    numbers += [2.0**power for power in range(-1074, 1024)]
    numbers += [float(f"1e{power}") for power in range(-323, 309)]
    text = json.dumps(list(filter(math.isfinite, numbers)))

    canonical = cloche.host(cloche.build / PROGRAM, input=text).stdout
    assert json.loads(canonical, parse_float=Decimal) == json.loads(text, parse_float=Decimal)


def test_a_decimal_comma_changes_nothing(cloche):
    cloche.host("localedef", "-i", "de_DE", "-f", "ISO-8859-1", cloche.dir / "comma")
    comma = {"LOCPATH": str(cloche.dir), "LC_ALL": "comma"}
    assert cloche.host("locale", "decimal_point", env=comma).stdout == ",\n"

    result = cloche.host(cloche.build / PROGRAM, input="[0.1, 1234567.25, 1.5e-9]", env=comma)
    assert result.stdout == "[0.1,1234567.25,1.5e-9]\n"
