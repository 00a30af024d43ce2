"""Real container engines, each with its state in a scratch folder of its own."""

import json
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from support.images import Image, tar
from support.processes import DEADLINE, wait_until
from support.stage import ORDINARY, ROOT, User, scratch_folder
from support.tiers import SERVERS, SYSTEM_PATH, forbid_in_plain_tier

# What root's engines make whatever their settings say, parents first.
DOCKER_TRACES = [
    *(f"/opt/containerd/{below}" for below in ("", "bin", "lib")),
    *("/run/containerd", "/run/containerd/s", "/run/docker", "/run/docker/plugins"),
]
PODMAN_TRACES = [f"/var/lib/containers/{below}" for below in ("", "cache", "cache/blob-info-cache-v1.boltdb")]


@dataclass
class Engine:
    """With `env`, the client and Cloche reach this engine and no other."""

    name: str
    env: Mapping[str, str]
    user: User

    def __call__(self, *arguments: str | Path, input: bytes = b"") -> str:
        """The client's output."""
        command = [self.name, *map(str, arguments)]
        ran = subprocess.run(
            command,
            env=self.env,
            input=input,
            capture_output=True,
            cwd="/",
            timeout=DEADLINE,
            **self.user.switch,
        )
        assert ran.returncode == 0, ran.stderr.decode()
        return ran.stdout.decode()

    def containers(self) -> list[str]:
        return self("ps", "--all", "--quiet").split()

    def load(self, name: str, image: Image) -> None:
        self("load", input=tar(image.docker_layout(name)))


def missing(name: str) -> str | None:
    """Why this engine cannot be started here."""
    forbid_in_plain_tier(SERVERS[name])
    if not shutil.which(SERVERS[name], path=SYSTEM_PATH):
        return f"{name} is not installed"
    return "only root can start dockerd" if name == "docker" and os.getuid() != 0 else None


@contextmanager
def _state_folder(user: User, traces: Sequence[str]) -> Iterator[Path]:
    """Its name is also the cgroup parent: a relative one, so containers stay below the tests' cgroup."""
    new = [Path(path) for path in traces if user.is_root and not os.path.exists(path)]
    with scratch_folder(user) as state:
        try:
            yield state
        finally:
            for path in reversed([*new, *_cgroups_named(state.name)]):
                # A folder that is not empty is in use by another engine.
                with suppress(OSError):
                    path.rmdir() if path.is_dir() else path.unlink()


def _cgroups_named(name: str) -> list[Path]:
    """With those below them, parents first."""
    return [Path(folder) for folder, _, _ in os.walk("/sys/fs/cgroup") if name in folder.split("/")]


def _answers(engine: Engine, daemon: "subprocess.Popen[bytes]", log: Path) -> bool:
    assert daemon.poll() is None, log.read_text()
    return subprocess.run(["docker", "version"], env=engine.env, capture_output=True).returncode == 0


@contextmanager
def docker() -> Iterator[Engine]:
    """A daemon that root and the ordinary user can both reach."""
    with _state_folder(ROOT, DOCKER_TRACES) as state, (state / "log").open("wb") as log:
        settings: dict[str, object] = {
            "data-root": f"{state}/data",
            "exec-root": f"{state}/exec",
            "pidfile": f"{state}/pid",
            "deprecated-key-path": f"{state}/key.json",
            "hosts": [f"unix://{state}/socket"],
            "group": str(ORDINARY.gid),
            "bridge": "none",
            "cgroup-parent": state.name,
            **{name: False for name in ("iptables", "ip6tables", "ip-forward", "ip-masq")},
        }
        (state / "daemon.json").write_text(json.dumps(settings))
        engine = Engine("docker", {"PATH": SYSTEM_PATH, "DOCKER_HOST": f"unix://{state}/socket"}, ROOT)
        # Its mounts go with it, and it goes with the tests.
        command = "setpriv --pdeathsig TERM unshare --mount --propagation slave dockerd --config-file".split()
        with subprocess.Popen(
            [*command, state / "daemon.json"], env={"PATH": SYSTEM_PATH}, stdout=log, stderr=log
        ) as daemon:
            try:
                wait_until(lambda: _answers(engine, daemon, state / "log"), "dockerd answers")
                yield engine
            finally:
                daemon.terminate()


def _write_podman_settings(state: Path, user: User, runtime: str | Path) -> None:
    storage = 'driver="overlay"\n[storage.options.overlay]\nskip_mount_home="true"'
    if not user.is_root:
        storage = 'driver="vfs"\n[storage.options.vfs]\nignore_chown_errors="true"'
    (state / "storage.conf").write_text(
        f'[storage]\ngraphroot="{state}/data"\nrunroot="{state}/run"\n{storage}\n'
    )
    (state / "containers.conf").write_text(
        f'[engine]\nruntime="{runtime}"\ncgroup_manager="cgroupfs"\nevents_logger="none"\nlock_type="file"\n'
        f'tmp_dir="{state}/tmp"\n[network]\nnetwork_config_dir="{state}/network"\n'
    )
    # containers.conf has no setting for the cgroup parent or for the state of runc.
    wrapper = state / "bin/podman"
    cgroup = f"--cgroup-parent={state.name} --cgroups=no-conmon" if user.is_root else ""
    wrapper.parent.mkdir()
    wrapper.write_text(
        '#!/bin/sh\n[ "$1" = --remote=false ] && shift\n'
        f'[ "$1" = run ] && shift && set -- run {cgroup} "$@"\n'
        f'exec /usr/bin/podman --remote=false --runtime-flag=root={state}/runc "$@"\n'
    )
    wrapper.chmod(0o755)
    user.own(state)


@contextmanager
def podman(user: User, runtime: str | Path = "runc") -> Iterator[Engine]:
    """Rootless, unless `user` is root."""
    with _state_folder(user, PODMAN_TRACES) as state:
        _write_podman_settings(state, user, runtime)
        env = {
            "PATH": f"{state}/bin:{SYSTEM_PATH}",
            "HOME": str(state),
            "XDG_RUNTIME_DIR": str(state),
            "CONTAINERS_CONF": f"{state}/containers.conf",
            "CONTAINERS_STORAGE_CONF": f"{state}/storage.conf",
        }
        engine = Engine("podman", env, user)
        try:
            yield engine
        finally:
            engine("rm", "--all", "--force")
            # The process that keeps a rootless Podman's namespaces.
            for path in state.rglob("pause.pid"):
                with suppress(ProcessLookupError):
                    os.kill(int(path.read_text()), signal.SIGKILL)
