"""The landlock back end on Debian 12's kernel, whose Landlock is version 2. All that it aims at is in the
virtual machine."""

import pytest

from support.virtual import Machine

pytestmark = [pytest.mark.outside_ci, pytest.mark.needs("qemu-system-x86_64", "cpio")]

WORKER = """
refused() { name=$1; shift; "$@" >/dev/null 2>&1 || echo "refused $name"; }
echo "masked [$(cat .env)]"
refused reading cat /outside/key
refused truncating truncate -s 0 /outside/key
refused chmod chmod 600 /outside/key
refused git touch .git/HEAD
refused shadow cat /etc/shadow
refused signalling kill -URG "$1"
refused cmdline cat /proc/"$1"/cmdline
refused connecting wget -qO- http://127.0.0.1:8001/key
echo "granted $(wget -qO- http://127.0.0.1:8002/key)"
mkdir -p a; echo own > made; mv made a/; httpd -p 8003 -h a
echo "served $(wget -qO- http://127.0.0.1:8003/made)"
sleep 100 & kill $!; wait $!; echo "killed $?"
echo "races $(/opt/racer .env .git/HEAD)"
"""

SYSTEM = """#!/bin/sh
mount -t proc x /proc; mount -t devtmpfs x /dev; mkdir /dev/pts; mount -t devpts x /dev/pts
ifconfig lo up; uname -r
mkdir /outside; echo text > /outside/key; httpd -p 8001 -h /outside; httpd -p 8002 -h /outside
for user in root user; do
    mkdir -p /w/$user/.git; cd /w/$user; printf hidden > .env; echo kept > .git/HEAD
    chown -R $user . /outside
    su $user -c 'sleep 600 & /opt/cloche run --backend landlock -C . --allow-port 8002 sh /opt/worker $!'
    echo "status $? $(cat .git/HEAD /outside/key | xargs) $(stat -c %a .git/HEAD)"
done
poweroff -f
"""


def test_the_promises_hold(cloche, tmp_path, sanitized):
    if sanitized:
        pytest.skip("the sanitizers are too slow under emulation")
    machine = Machine(tmp_path)
    for program in "cloche", "cloche-relay", "tests/c/launch/racer":
        machine.copy(cloche.build / program, f"/opt/{program.rpartition('/')[2]}")
    machine.write("/etc/passwd", "root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n")
    machine.write("/etc/shadow", "the test's own\n", 0o600)
    machine.write("/opt/worker", WORKER)
    machine.write("/opt/system", SYSTEM, 0o755)

    lines = machine.boot("/opt/system").splitlines()

    refusals = "reading truncating chmod git shadow signalling cmdline connecting".split()
    expected = ["masked []", "granted text", "served own", "killed 143", "status 0 kept text 644"]
    expected += [f"refused {name}" for name in refusals]
    assert [lines.count(line) for line in expected] == [2] * len(expected), "\n".join(lines)
    assert [line.count(", 0]") for line in lines if line.startswith("races")] == [6, 6]
