"""The JSON Schemas in schemas/, which refer to each other by file name."""

import json
from functools import cache
from typing import Any

from jsonschema import Draft202012Validator, RefResolver

from support import REPOSITORY

SCHEMAS = REPOSITORY / "schemas"


@cache
def validator(name: str) -> Any:
    path = SCHEMAS / f"{name}.schema.json"
    schema = json.loads(path.read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema, resolver=RefResolver(path.as_uri(), schema))


def validate(name: str, document: Any) -> Any:
    """Returns the document if it fits schemas/NAME.schema.json."""
    validator(name).validate(document)
    return document
