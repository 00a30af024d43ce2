"""On a host that allows no sandbox nothing runs, and the message names the cause and a remedy."""

import platform
import struct

import pytest

from support.landlock import kernel_version


def refusing_sethostname(cloche):
    """A seccomp filter that, like AppArmor, lets namespaces be made and not be used."""
    number = {"x86_64": 170, "aarch64": 161}[platform.machine()]
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (0x06, 0, 0, 0x50001), (0x06, 0, 0, 0x7FFF0000)]
    return cloche.write("filter", b"".join(struct.pack("HBBI", *step) for step in steps))


APPARMOR = """mount -t tmpfs x /proc/sys/kernel
for name in overflowuid overflowgid apparmor_restrict_unprivileged_userns; do
    echo 1 > /proc/sys/kernel/$name
done"""
FILTERED = 'exec bwrap --dev-bind / / --seccomp 9 "$@" 9< filter'


@pytest.mark.parametrize(
    ("setup", "advice"),
    [
        ('echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"', "sysctl user.max_user_namespaces"),
        ('echo 0 > /proc/sys/user/max_net_namespaces; exec "$@"', "a limit on namespaces"),
        ('mount -t tmpfs x /proc/fs; exec "$@"', "systempaths=unconfined"),
        (f"{APPARMOR}; {FILTERED}", "share/cloche/apparmor-profile"),
        (FILTERED, "seccomp=unconfined"),
    ],
    ids=["off", "limit", "proc", "apparmor", "seccomp"],
)
def test_a_host_that_allows_no_sandbox(cloche, setup, advice):
    """Each set-up changes only namespaces of its own."""
    refusing_sethostname(cloche)
    host = ["unshare", "--map-root-user", "--mount", "sh", "-ec", setup, "sh", cloche.path]
    result = cloche.host(*host, "run", "--backend=native", "echo", "ran", status=125)
    assert result.stdout == "" and advice in result.stderr
    assert advice in cloche.host(*host, "doctor", "--backend=native", status=125).stdout
    assert advice in cloche.host(*host, "doctor", "--profile=trusted").stdout


def test_a_set_uid_bubblewrap_is_passed_over(cloche):
    """Its stand-in would pass for a bubblewrap that works, and lies in a namespace of the test's own."""
    if kernel_version() < 2:
        pytest.skip("this kernel has no Landlock")
    setup = """mount -t tmpfs x "$0"; cp /bin/true "$0"; chmod u+s "$0/true"
        mount --bind "$0/true" /usr/bin/bwrap; echo 0 > /proc/sys/user/max_user_namespaces
        exec setpriv --bounding-set=-all --inh-caps=-all "$@"
    """
    host = "unshare", "--map-root-user", "--mount", "sh", "-ec", setup, cloche.mkdir("stand-in")
    result = cloche.host(*host, cloche.path, "run", "echo", "ran")
    assert result.stdout == "ran\n" and "uses Landlock" in result.stderr
