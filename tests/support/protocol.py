"""Protocol workers for tests, written as the body of a request handler."""

import json
import textwrap
from pathlib import Path
from typing import Any

from support.cloche import Cloche

_FRAME = """
import json, os, signal, sys
from sys import exit
from pathlib import Path

def send(data):
    data = os.fsencode(data)
    while data:
        data = data[os.write(4, data):]

def reply(**fields):
    send(json.dumps({{"id": request["id"], "ok": True, **fields}}) + "\\n")

def hang():
    print("hanging", file=sys.stderr, flush=True)
    signal.pause()

seen = []
for request in map(json.loads, open(3, closefd=False)):
    seen.append(request)
    method = request["method"]
    if False:
        pass
{handlers}
    else:
        reply(protocol=1)
"""


def worker(**handlers: str) -> str:
    """A Python program that runs a handler for each method named, and accepts every other request."""
    cases = (
        f"elif method == {method!r}:\n" + textwrap.indent(textwrap.dedent(body), "    ")
        for method, body in handlers.items()
    )
    return _FRAME.format(handlers=textwrap.indent("\n".join(cases), "    "))


def launch_file(cloche: Cloche, name: str, **settings: Any) -> Path:
    return cloche.write(f"{name}.json", json.dumps(settings))


def protocol_role(cloche: Cloche, name: str, program: str, **settings: Any) -> Path:
    return launch_file(cloche, name, program="python3", args=["-S", "-c", program], **settings)


def plain_role(cloche: Cloche, name: str, script: str, *arguments: str, **settings: Any) -> Path:
    arguments = ("-c", script, "sh", *arguments)
    return launch_file(cloche, name, program="sh", args=arguments, protocol="none", **settings)
