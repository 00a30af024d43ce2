"""Archives of images, as tar, `docker save` and `podman save` write them."""

import gzip
import hashlib
import io
import json
import os
import subprocess
import tarfile
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

BUSYBOX = Path("/bin/busybox")
MODIFIED = 1_600_000_000

Entry = tuple[tarfile.TarInfo, bytes]
Compression = Callable[[bytes], bytes]


def entry(name: str, kind: bytes, content: str | bytes = b"", **fields: Any) -> Entry:
    data = content.encode() if isinstance(content, str) else content
    header = tarfile.TarInfo(name)
    for key, value in {"type": kind, "size": len(data), "mtime": MODIFIED, **fields}.items():
        setattr(header, key, value)
    return header, data


def file(name: str, content: str | bytes = b"", mode: int = 0o644, **fields: Any) -> Entry:
    return entry(name, tarfile.REGTYPE, content, mode=mode, **fields)


def script(name: str, commands: str) -> Entry:
    return file(name, f"#!/bin/sh\n{commands}\n", 0o755)


def directory(name: str, mode: int = 0o755) -> Entry:
    return entry(name, tarfile.DIRTYPE, mode=mode)


def symlink(name: str, text: str) -> Entry:
    return entry(name, tarfile.SYMTYPE, linkname=text)


def hard_link(name: str, target: str) -> Entry:
    return entry(name, tarfile.LNKTYPE, linkname=target)


def tar(entries: Iterable[Entry]) -> bytes:
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for header, data in entries:
            archive.addfile(header, io.BytesIO(data))
    return output.getvalue()


@cache
def busybox() -> tuple[Entry, ...]:
    """A root file system with a merged /usr, whose commands are absolute links."""
    commands = subprocess.check_output([BUSYBOX, "--list"], text=True).split()
    return (
        directory("usr"),
        directory("usr/bin"),
        directory("etc"),
        symlink("bin", "usr/bin"),
        file("usr/bin/busybox", BUSYBOX.read_bytes(), 0o755),
        *(symlink(f"usr/bin/{name}", "/bin/busybox") for name in commands if name != "busybox"),
    )


def plain(data: bytes) -> bytes:
    return data


def gzipped(data: bytes) -> bytes:
    return gzip.compress(data, 1, mtime=0)


def zstd(data: bytes) -> bytes:
    return subprocess.check_output(["zstd", "-q"], input=data)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Image:
    """Each way to save it gives the entries of an archive, for `tar`."""

    def __init__(self, *layers: Iterable[Entry], env: Sequence[str] = (), **settings: Any) -> None:
        self.layers = [tar(layer) for layer in layers]
        self.configuration = json.dumps(
            {
                "architecture": "arm64" if os.uname().machine == "aarch64" else "amd64",
                "os": "linux",
                "config": {"Env": list(env) or None, **settings},
                "rootfs": {"type": "layers", "diff_ids": [f"sha256:{sha256(one)}" for one in self.layers]},
            }
        ).encode()
        self.digest = f"sha256:{sha256(self.configuration)}"

    def docker_layout(self, *names: str, compress: Compression = plain) -> list[Entry]:
        paths = [f"{sha256(layer)}/layer.tar" for layer in self.layers]
        configuration = f"{sha256(self.configuration)}.json"
        manifest = [{"Config": configuration, "RepoTags": names or None, "Layers": paths}]
        return [
            *(file(path, compress(layer)) for path, layer in zip(paths, self.layers)),
            file(configuration, self.configuration),
            file("manifest.json", json.dumps(manifest)),
        ]

    def oci_layout(self, name: str, compress: Compression = plain, nested: bool = False) -> list[Entry]:
        """`nested` puts an index in between, which also lists platforms that the archive lacks."""
        entries = [file("oci-layout", '{"imageLayoutVersion": "1.0.0"}')]

        def blob(content: Any, **fields: Any) -> dict[str, Any]:
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            entries.append(file(f"blobs/sha256/{sha256(data)}", data))
            return {"digest": f"sha256:{sha256(data)}", "size": len(data), **fields}

        top: Any = {
            "config": blob(self.configuration),
            "layers": [blob(compress(one)) for one in self.layers],
        }
        if nested:
            others = [{"digest": "sha256:" + "0" * 64, "platform": {"architecture": "s390x", "os": "linux"}}]
            top = {"manifests": [*others, blob(top)]}
        index = {"manifests": [blob(top, annotations={"org.opencontainers.image.ref.name": name})]}
        return [*entries, file("index.json", json.dumps(index))]
