"""A batch takes its sandboxes from a pool."""

import json

import pytest

from support.processes import descendants, is_running, wait_until

# A copy of a template has its own /dev/shm on top of the template's.
SCRIPT = (
    "grep -c ' /dev/shm ' /proc/self/mountinfo; mkdir /tmp/only-one $HOME/only-one; cat .env; echo $TOKEN"
)


def write_jobs(cloche, count, **settings):
    lines = (json.dumps({"name": f"job{number}", **settings}) for number in range(count))
    return cloche.write("jobs", "\n".join(lines))


@pytest.mark.both_users
def test_jobs_get_fresh_copies_of_a_template(cloche):
    cloche.write("w/.env", "PASSWORD=made-up-value\n")
    write_jobs(cloche, 200, program="sh", args=["-ec", SCRIPT], workspace="w", env={"TOKEN": "{secret}"})
    cloche("batch", "jobs", "--out=out", "-j2", "--secret=TOKEN", env={"TOKEN": "open-sesame-42"})
    outputs = {log.read_text() for log in (cloche.dir / "out/logs").iterdir()}
    assert outputs == {"", "1\n[REDACTED]\n", "2\n[REDACTED]\n"}


def test_templates_end_with_a_killed_batch(cloche):
    write_jobs(cloche, 2000, program="sleep", args=["0.01"])
    running = cloche.start("batch", "jobs", "--out=out", "-j2")
    wait_until(lambda: len(list((cloche.dir / "out").glob("logs/*"))) > 60, "some jobs have run")
    left = set()

    def has_templates():
        now = descendants(running.pid)
        left.update(now)
        return len(now) >= 6

    wait_until(has_templates, "it has templates")
    running.process.kill()
    wait_until(lambda: not any(map(is_running, left)), "all have ended")
