"""A copy of a pool's template is an ordinary machine too."""

import pytest

from batch.test_batch_pool import write_jobs

SCRIPT = """grep -c ' /var ' /proc/self/mountinfo; mkdir /var/run/only-one /var/tmp/only-one
    getent passwd $(id -u) | cut -d: -f6; cat /var/tmp/data/a; chmod 2770 .; stat -c %a . /var/tmp"""


@pytest.mark.both_users
def test_each_job_gets_a_fresh_machine(cloche):
    cloche.write("data/a", "a\n")
    cloche.mkdir("w", 0o2775)
    write_jobs(cloche, 100, program="sh", args=["-ec", SCRIPT], workspace="w", volume=["data:/var/tmp/data"])
    cloche("batch", "jobs", "--out=out", "-j2")
    outputs = {log.read_text() for log in (cloche.dir / "out/logs").iterdir()}
    assert outputs == {"", *(f"{mounts}\n/worker/home\na\n2770\n1777\n" for mounts in (1, 2))}
