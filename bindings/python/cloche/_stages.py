"""What workers wrote with `stage=NAME`."""

import ctypes
import json
from dataclasses import dataclass
from typing import Any

from ._capture import Capture, decode
from ._errors import Error
from ._library import STAGE_JSON, STAGE_STAT, call, call_for_text, native
from ._options import Text
from ._spec import encode, vector_of


@dataclass(frozen=True)
class Stage:
    """Each call is the `cloche stage` command of its name. `paths` narrow it to some of the changes."""

    name: str

    def _call(self, function: Any, paths: tuple[Text, ...], flags: int) -> bytes:
        with Capture() as output:
            try:
                call(
                    function, encode(self.name, "name"), vector_of(paths), ctypes.c_uint(flags), *output.sink
                )
            except Error as error:
                error.output = decode(output.take())
                raise
            return output.take()

    def diff(self, *paths: Text, stat: bool = False) -> bytes:
        """A patch that `git apply` takes."""
        return self._call(native.cloche_stage_diff, paths, STAGE_STAT if stat else 0)

    def changes(self, *paths: Text) -> Any:
        """What `diff --json` prints."""
        return json.loads(self._call(native.cloche_stage_diff, paths, STAGE_JSON))

    def apply(self, *paths: Text) -> str:
        """Says what it did. With conflicts it changes nothing, and the exception's `output` names them."""
        return decode(self._call(native.cloche_stage_apply, paths, 0))

    def remove(self) -> None:
        call(native.cloche_stage_remove, encode(self.name, "name"))


def stages() -> list[dict[str, Any]]:
    """Each stage's `name`, `workspace`, `age` and `size`."""
    listed: list[dict[str, Any]] = json.loads(call_for_text(native.cloche_stage_list))
    return listed
