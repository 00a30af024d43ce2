"""What is hidden does not depend on how a stream is cut into writes."""

import html
import json
import os
import random
import re
import string

import pytest
from support.python import lay_out_package

MARKER = "[REDACTED]"
PROGRAM = """
import cloche, pathlib, random
secret, text = (pathlib.Path(name).read_bytes() for name in ("secret", "text"))
generator = random.Random(1)
for largest in None, 1, 100, 3000:
    with cloche.Redactor(secrets={"S": secret}) as redactor:
        output, at = b"", 0
        while at < len(text):
            size = generator.randint(1, largest) if largest else len(text)
            output += redactor.write(text[at : at + size])
            at += size
        print(ascii((output + redactor.finish()).decode(errors="surrogateescape")))
"""


def in_attribute(value):
    return html.escape(value, quote=False).replace("\r", "&#13;").replace("\t", "&#9;")


def quoted_by_bash(value):
    return re.sub(r"[\[;<]", r"\\\g<0>", value)


def in_json(value):
    return json.dumps(value)[1:-1]


# What the passwords hold, a form of them, and a near miss that treats only some of their bytes that way.
ODDITIES = {
    "colour": ("\033[1m<", quoted_by_bash, lambda value: quoted_by_bash(value.replace("\033[1m", ""))),
    "carriage return": ("\r\t", in_attribute, lambda value: in_attribute(value.replace("\r", ""))),
    "stray byte": ("é\udcff", in_json, lambda value: in_json(value.replace("é", "\udcc3\udca9"))),
    "split character": (
        "\udcc3\033\udca9é",
        lambda value: value.replace("é", "&#233;"),
        lambda value: value.replace("\udcc3\033\udca9", "é").replace("é", "&#233;"),
    ),
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_a_long_list_is_hidden_alike_however_the_stream_is_cut(cloche, sanitized, oddity):
    if sanitized:
        pytest.skip("Python is built without a sanitizer")
    middle, form, near_miss = ODDITIES[oddity]
    generator = random.Random(1)
    # Without digits they are no tokens, whose fragments may depend on the cuts.
    words = ["".join(generator.choices(string.ascii_letters, k=6)) for _ in range(6000)]
    passwords = [word + middle + word[::-1] for word in words]
    cloche.write("secret", os.fsencode("\n".join(f"KEY={value}" for value in ["Zq!xLw", *passwords])))
    lines = [f"{near_miss(value)}{' .' * 90} {form(value)}\n" for value in passwords[::100]]
    cloche.write("text", os.fsencode("".join(lines)))
    lay_out_package(cloche.home, cloche.build)
    whole, *cut = cloche.host("python3", "-c", PROGRAM, env={"PYTHONPATH": cloche.home}).stdout.splitlines()
    assert whole.count(f" {MARKER}\\n") == len(lines)
    assert [output == whole for output in cut] == [True] * 3
