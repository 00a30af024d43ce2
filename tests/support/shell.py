"""A running worker that a test can question while the host changes its files."""

from pathlib import Path

from support.processes import descendants, wait_until

SECRET = "c4nary-under-a-cover"


class Shell:
    """A worker that runs the commands that it is sent."""

    def __init__(self, cloche, project, *options, prefix=()):
        self.cloche, self.project, self.asked = cloche, project, 0
        self.running = cloche.start_host(*prefix, cloche.path, "run", "-C", project, *options, "sh")
        self.ask("true")

    def ask(self, command):
        self.asked += 1
        before = len(self.running.stdout)
        self.running.send(f"{command} 2>&1; echo '<{self.asked}>'\n")
        self.running.expect(f"<{self.asked}>\n")
        return self.running.stdout[before:].removesuffix(f"<{self.asked}>\n")

    def on_host(self, script):
        self.cloche.host("sh", "-ec", script, cwd=self.project, env={"SECRET": f"KEY={SECRET}"})

    def comes_to(self, command, answer):
        wait_until(lambda: self.ask(command) == answer, f"{command} gives {answer!r}")

    def cannot(self, command):
        self.comes_to(f"({command}) >/dev/null 2>&1 || echo refused", "refused\n")

    def mender(self, key):
        """A figure of its status. It is the supervisor's second thread, or else the keeper's last child."""
        processes = [Path(f"/proc/{pid}") for pid in descendants(self.running.pid)]
        threads = [task for path in processes for task in (path / "task").iterdir() if task.name != path.name]
        keeper = processes[0]
        last_child = (keeper / "task" / keeper.name / "children").read_text().split()[-1]
        status = (threads[0] if threads else Path("/proc", last_child)) / "status"
        return int(status.read_text().partition(f"\n{key}:")[2].split()[0])
