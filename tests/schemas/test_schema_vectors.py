"""NAME.json tests schemas/NAME.schema.json: each case under "pass" and "fail" replaces fields of "base"."""

import json
import re
from pathlib import Path

import pytest
from support.schemas import validator


def vectors(names="*"):
    for path in sorted(Path(__file__).parent.glob(f"{names}.json")):
        cases = json.loads(path.read_text())
        for verdict in "pass", "fail":
            for title, fields in cases[verdict].items():
                document = {**cases["base"], **fields}
                yield pytest.param(path.stem, document, verdict == "pass", id=f"{path.stem}: {title}")


@pytest.mark.parametrize("name, document, valid", vectors())
def test_the_schema_judges_each_vector(name, document, valid):
    assert validator(name).is_valid(document) == valid


@pytest.mark.parametrize("name, document, valid", vectors("launch"))
def test_cloche_judges_launch_files_as_the_schema_does(cloche, name, document, valid):
    cloche("plan", "--spec", "-", input=json.dumps(document), status=0 if valid else 125)


def test_the_launch_schema_has_a_key_for_each_option(cloche):
    options = set(re.findall(r"^ +(?:-\w, )?--([a-z-]+)", cloche.run("--help").stdout, re.MULTILINE))
    keys = {key.replace("_", "-") for key in validator("launch").schema["properties"]}
    assert options - keys - {"help"} == {"spec", "secret", "secret-as-file", "secrets-file"}
