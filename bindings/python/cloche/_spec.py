"""From keywords to a spec and its secrets."""

import ctypes
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypeAlias

from ._errors import RefusedError
from ._library import SECRET_OPTIONS, Argument, Handle, call, native
from ._options import Text

Scalar: TypeAlias = Text | bool | int | float | timedelta | None
Value: TypeAlias = Scalar | Iterable[Scalar] | Mapping[str, Scalar]
Command: TypeAlias = Sequence[Text] | Text

_rows = (native.cloche_spec_option(ctypes.c_size_t(index)) for index in itertools.count())
_OPTIONS = {row.name: row for row in itertools.takewhile(lambda row: row.name, _rows)}


def encode(text: Text, what: str) -> bytes:
    data = os.fsencode(text)
    if b"\0" in data:
        raise RefusedError(f"{what} holds a NUL byte")
    return data


def _spell(keyword: str, value: object) -> bytes:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    # As for subprocess, a time-out that has run out ends the worker at once. To the library, 0 means none.
    if keyword == "timeout" and isinstance(value, (int, float)) and not isinstance(value, bool):
        value = max(value, 1e-6)
    if isinstance(value, float):
        return f"{value:.9f}".rstrip("0").rstrip(".").encode()
    if isinstance(value, int) and not isinstance(value, bool):
        return format(value, "o" if keyword == "umask" else "d").encode()
    if isinstance(value, (str, bytes, os.PathLike)):
        return encode(value, keyword)
    raise TypeError(f"{keyword}: expected text, a path or a number")


def _arguments(keyword: str, value: Value) -> Iterator[tuple[bytes, bytes | None]]:
    if keyword == "input":
        raise TypeError("only a command takes input; the option --input is spelled inputs")
    # `input` is the worker's standard input, as for subprocess, so --input is spelled in the plural.
    option = b"input" if keyword == "inputs" else keyword.replace("_", "-").encode()
    if value is None or value is False:
        return
    if value is True:
        yield option, None
    elif isinstance(value, Mapping):
        for name, each in value.items():
            yield option, _spell(keyword, name) + (b"" if each is None else b"=" + _spell(keyword, each))
    elif isinstance(value, Iterable) and not isinstance(value, (str, bytes)):
        words = [_spell(keyword, each) for each in value]
        # --cpus takes all its processors at once, and a second one would replace the first.
        yield from ((option, word) for word in ([b",".join(words)] if keyword == "cpus" else words))
    else:
        yield option, _spell(keyword, value)


def _bind(handle: Handle, values: Any) -> BaseException | None:
    """Returns its failure, because a traceback can show the variables of each frame that it passes."""
    try:
        for name, value in values.items():
            data = value if isinstance(value, bytes) else str.encode(value, errors="surrogateescape")
            call(
                native.cloche_secrets_bind,
                handle,
                encode(name, "a secret's name"),
                data,
                ctypes.c_size_t(len(data)),
            )
    except (AttributeError, TypeError, UnicodeError):
        return TypeError("secrets: expected a mapping from names to text or bytes")
    except BaseException as error:
        return error.with_traceback(None)
    return None


class Secrets:
    """Takes `secrets` out of a call's keywords and into the library, which never gives a value back."""

    def __init__(self, options: Any) -> None:
        self.handle = Handle(native.cloche_secrets_free, address=native.cloche_secrets_new())
        self._names = list(options["secrets"]) if isinstance(options.get("secrets"), Mapping) else []
        if failure := _bind(self.handle, options.pop("secrets", None) or {}):
            raise failure

    def read(self, option: bytes, source: bytes | None) -> None:
        """What a secret option names, unless that is a value which was given already."""
        if source and option == b"secrets-file":
            call(native.cloche_secrets_load, self.handle, source)
        elif source and os.fsdecode(source) not in self._names:
            call(native.cloche_secrets_read, self.handle, source)


def vector_of(words: Sequence[Text]) -> object:
    """Ended by NULL."""
    return (ctypes.c_char_p * (len(words) + 1))(*[encode(word, "an argument") for word in words])


def words_of(command: Command) -> list[str]:
    return [
        os.fsdecode(word)
        for word in ([command] if isinstance(command, (str, bytes, os.PathLike)) else command)
    ]


def make_spec(
    words: Sequence[str], secrets: Secrets, options: Mapping[str, Any], for_plan: bool = False
) -> Handle:
    spec = Handle(native.cloche_spec_free, address=native.cloche_spec_new())
    # record=True asks for a record without a file.
    if options.get("record") is True:
        options = {**options, "record": None}
        native.cloche_spec_keep_record(spec)
    arguments = [argument for keyword, value in options.items() for argument in _arguments(keyword, value)]
    for option, value in arguments:
        # A plan needs no secret's value, but it needs the names in a secrets file.
        is_needed = not for_plan or option == b"secrets-file"
        if is_needed and option in _OPTIONS and _OPTIONS[option].group == SECRET_OPTIONS:
            secrets.read(option, value)
    call(
        native.cloche_spec_configure,
        spec,
        (Argument * len(arguments))(*itertools.starmap(Argument, arguments)),
        ctypes.c_size_t(len(arguments)),
        secrets.handle,
    )
    if words:
        call(native.cloche_spec_command, spec, vector_of(words))
    return spec
