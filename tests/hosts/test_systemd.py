"""Limits under a real systemd with the memory and pids controllers, on Debian's kernel in qemu."""

import re
from pathlib import Path

import pytest

from support.virtual import Machine

pytestmark = [pytest.mark.outside_ci, pytest.mark.xdist_group("systemd")]

HOST_FILES = [
    "/usr/lib/systemd/systemd",
    *(f"/usr/bin/{name}" for name in ("systemctl", "systemd-run", "busctl", "dbus-daemon", "setpriv")),
    "/usr/share/dbus-1/system.conf",
    "/usr/share/dbus-1/session.conf",
    "/usr/share/dbus-1/system.d/org.freedesktop.systemd1.conf",
    *(
        f"/usr/lib/systemd/user/{name}"
        for name in ("dbus.socket", "dbus.service", "app.slice", "session.slice")
    ),
]
ALONE = "[Unit]\nDefaultDependencies=no\n"
UNITS = {
    "system/default.target": f"{ALONE}Wants=test.service",
    "system/sysinit.target": ALONE,
    "system/dbus.socket": f"{ALONE}[Socket]\nListenStream=/run/dbus/system_bus_socket",
    "system/dbus.service": f"{ALONE}Requires=dbus.socket\nAfter=dbus.socket\n[Service]\nType=notify\n"
    "ExecStart=/usr/bin/dbus-daemon --system --address=systemd: --nofork --nopidfile --systemd-activation",
    # As Debian's, but for PAM.
    "system/user@.service": f"{ALONE}[Service]\nType=notify\nUser=%i\nSlice=user-%i.slice\n"
    "Delegate=pids memory cpu\nTasksMax=infinity\nEnvironment=XDG_RUNTIME_DIR=/run/user/%i\n"
    "ExecStart=/usr/lib/systemd/systemd --user",
    "system/test.service": f"{ALONE}Requires=dbus.service\nAfter=dbus.service\n"
    "FailureAction=reboot-immediate\n[Service]\nExecStart=/usr/bin/under_systemd\nStandardOutput=tty",
    "user/default.target": f"{ALONE}Requires=dbus.service\nAfter=dbus.service",
    "user/basic.target": ALONE,
}
USERS = "root:x:0:0::/:/bin/sh\nmessagebus:x:100:100::/:/bin/false\nuser:x:1000:1000::/tmp/home:/bin/sh\n"

USER_MANAGER = "0::/user.slice/user-1000.slice/user@1000.service/app.slice"
WORKER = "cloche-worker-[0-9a-f]+"


@pytest.fixture(scope="module")
def found(build, tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("machine"))
    for path in HOST_FILES:
        machine.copy(path)
    for name in "cloche", "cloche-supervisor":
        machine.copy(build / name, f"/usr/bin/{name}")
    machine.copy(Path(__file__).with_name("under_systemd.sh"), "/usr/bin/under_systemd")
    for name, text in UNITS.items():
        machine.write(f"/etc/systemd/{name}", text + "\n")
    machine.write("/etc/passwd", USERS)
    machine.write("/etc/group", "root:x:0:\nmessagebus:x:100:\nuser:x:1000:\n")
    machine.write("/etc/machine-id", "1" * 32 + "\n")
    machine.write("/etc/os-release", "ID=test\n")
    console = machine.boot("/usr/lib/systemd/systemd")
    print(console)
    assert "@done" in console
    return {name: " ".join(value.split()) for name, value in re.findall(r"@([a-z.]+) (.*)", console)}


@pytest.mark.parametrize(
    "caller, place",
    [
        ("login", f"{USER_MANAGER}/cloche-[0-9a-f]+.scope/{WORKER} cgroup"),
        ("terminal", f"{USER_MANAGER}/cloche-[0-9a-f]+.scope/{WORKER} cgroup"),
        ("own", f"{USER_MANAGER}/own.service/{WORKER} cgroup"),
        ("service", f"0::/system.slice/service.service/{WORKER} cgroup"),
        ("narrow", "0::/user.slice/user-1000.slice/session-2.scope sampled"),
        ("plain", "0::/system.slice/plain.service sampled"),
    ],
)
def test_a_cgroup_is_made_only_where_systemd_has_delegated_one(found, caller, place):
    assert re.fullmatch(f"0 {place}", found[f"{caller}.place"])
    assert found[f"{caller}.heap"] == f"137 {place.split()[-1]}"


@pytest.mark.parametrize("caller", ["login", "service"])
def test_the_controllers_hold_the_limits(found, caller):
    assert found[f"{caller}.fits"] == "0 cgroup"
    assert found[f"{caller}.files"] == found[f"{caller}.time"] == "137 cgroup"
    assert found[f"{caller}.pids"] == "2 1 2 3 cgroup"


def test_each_job_from_a_pool_has_a_cgroup_of_its_own(found):
    assert found["batch.reasons"].split() == ["exited"] * 8 + ["limit", "exited"]
    assert found["batch.cgroups"] == "10"
    assert int(found["batch.copies"]) > 0


def test_a_sandbox_in_a_cgroup_never_wakes_beside_a_sleeper(found):
    assert found["idle.wakes"] == "0"


def test_nothing_is_left(found):
    assert found["left"] == ""
