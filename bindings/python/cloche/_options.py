"""The keywords, for type checkers and editors. At run time only the library's table of settings counts."""

import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import IO, Any, Literal, TypeAlias, TypedDict

Text: TypeAlias = str | bytes | os.PathLike[str]
Texts: TypeAlias = Text | Iterable[Text] | None
Pairs: TypeAlias = Texts | Mapping[str, Text | float | None]
Ports: TypeAlias = str | int | Iterable[str | int] | None
Time: TypeAlias = str | float | timedelta | None
Number: TypeAlias = str | int | None
File: TypeAlias = IO[Any] | int | None


class SandboxOptions(TypedDict, total=False):
    """The keywords of `Sandbox`."""

    env: Pairs
    env_file: Texts
    public: Texts
    override: Pairs
    umask: Number
    inherit: Texts
    state: Text | None
    seed: Pairs
    private_root: Text | None

    secrets: Mapping[str, str | bytes] | None
    secret: Texts
    secret_as_file: Texts
    secrets_file: Texts

    preset: Texts
    profile: Literal["governed", "strict", "restricted", "trusted"] | None
    workspace: Text | None
    stage: str | None
    tool: Texts
    read: Texts
    write: Texts
    mask: Texts
    volume: Texts
    tmpfs: Texts
    workdir: Text | None
    device: Texts
    allow_perf: bool
    user: Number
    backend: Literal["auto", "native", "bwrap", "docker", "podman", "landlock"] | None
    image: str | None
    writable_image: bool
    commit: str | None
    as_root: bool

    network: Literal["none", "host"] | None
    allow_host: Texts
    quiet_host: Texts
    allow_port: Ports
    publish: Ports
    inject: Texts
    relay: Texts
    optional_relay: Texts
    ssh_agent: bool

    exec_wrapper: Text | None
    exec_killer: Text | None
    no_exec: bool

    timeout: Time
    grace: Time
    memory: Number
    pids: Number
    cpu_time: Time
    cpus: Number | Iterable[int]
    file_size: Number
    tmp_size: Number
    output_limit: Number
    rlimit: Pairs
    log_limit: Number

    spec: Texts
    inputs: Texts


class _WorkerOptions(SandboxOptions, total=False):
    tty: bool
    no_tty: bool
    record: Text | bool | None
    stdout: File
    stderr: File


class Options(_WorkerOptions, total=False):
    """The keywords of `run`, `spawn` and `plan`, except `text`."""

    input: str | bytes | None
    stdin: Text | File
    check: bool
    capture_output: bool  # has no effect, since output is captured anyway


class SessionOptions(_WorkerOptions, total=False):
    """The keywords of `Session`, except `role`."""

    request_timeout: Time
