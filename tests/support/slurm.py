"""A private Slurm cluster on loopback, whose daemons run as one ordinary user."""

import os
import pwd
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from support.processes import DEADLINE, wait_until
from support.stage import ORDINARY, User, scratch_folder

NODES = ("n1", "n2")
ARRAY_LIMIT = 4
PATH = "/usr/bin:/bin:/usr/sbin:/sbin"

# Slurm knows only users that have an account.
_NOBODY = pwd.getpwnam("nobody")
OWNER = User(_NOBODY.pw_uid, _NOBODY.pw_gid) if os.getuid() == 0 else ORDINARY

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
JobCompType=jobcomp/filetxt
JobCompLoc={folder}/accounting
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
MaxArraySize={array_limit}
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=2 RealMemory=1024
NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} CPUs=2 RealMemory=1024
PartitionName=main Nodes=n1,n2 Default=YES
PartitionName=second Nodes=n2
"""


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        ports = [listener.getsockname()[1] for listener in listeners]
    return ports


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}
        self.daemons: list["subprocess.Popen[bytes]"] = []

    def __call__(self, *command: str, check: bool = True) -> str:
        """What one of Slurm's commands prints."""
        env = {"PATH": PATH, **self.env}
        done = subprocess.run(command, env=env, capture_output=True, timeout=DEADLINE, **OWNER.switch)
        assert done.returncode == 0 or not check, done.stderr
        return str(done.stdout.decode())

    def queue(self) -> list[str]:
        return self("squeue", "--noheader", "--array", "--format=%i").split()

    def await_idle(self) -> None:
        listing = ("sinfo", "--noheader", "--Node", "--partition=main", "--format=%T")
        wait_until(lambda: self(*listing).split() == ["idle"] * len(NODES), "the nodes are idle")

    @contextmanager
    def lost(self, node: str, task: int) -> Iterator[None]:
        """The node and its task are silent, as after a loss of power, and Slurm has given it up."""
        silent = self.daemons[NODES.index(node) - len(NODES)].pid, task
        for pid in silent:
            os.kill(pid, signal.SIGSTOP)
        try:
            self("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=test")
            yield
        finally:
            os.kill(task, signal.SIGKILL)
            os.kill(silent[0], signal.SIGCONT)
            self("scontrol", "update", f"NodeName={node}", "State=RESUME")

    def start(self) -> None:
        folder = self.folder
        text = CONFIGURATION.format(
            host=socket.gethostname().partition(".")[0],
            ports=free_ports(1 + len(NODES)),
            user=pwd.getpwuid(OWNER.uid).pw_name,
            folder=folder,
            array_limit=ARRAY_LIMIT,
        )
        (folder / "slurm.conf").write_text(text)
        (folder / "munge.key").write_bytes(os.urandom(128))
        OWNER.own(folder / "munge.key").chmod(0o600)
        files = (f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed"))
        self._launch("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists, "munged listens")
        self._launch("slurmctld", "-D")
        wait_until(lambda: "UP" in self("scontrol", "ping", check=False), "the controller answers")
        for node in NODES:
            self._launch("slurmd", "-D", "-N", node)
        self.await_idle()

    def stop(self) -> None:
        for daemon in reversed(self.daemons):
            daemon.kill()
            daemon.wait()

    def _launch(self, *command: str) -> None:
        with (self.folder / "daemons.log").open("ab") as log:
            streams: dict[str, Any] = {
                "stdin": subprocess.DEVNULL,
                "stdout": log,
                "stderr": log,
                **OWNER.switch,
            }
            env = {"PATH": PATH, **self.env}
            self.daemons.append(subprocess.Popen(command, env=env, cwd=self.folder, **streams))


@contextmanager
def private_cluster() -> Iterator[Cluster]:
    with scratch_folder(OWNER) as folder:
        cluster = Cluster(folder)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()
            # For pytest to show if a test has failed.
            print((folder / "daemons.log").read_text(errors="replace")[-4000:])
