"""The default sandbox, for root and for an ordinary user."""

import os
import socket
import stat

import pytest
from support.stage import ORDINARY

NAMESPACES = ["user", "mnt", "pid", "ipc", "uts", "cgroup", "net"]


def owner(path):
    return path.stat().st_uid, path.stat().st_gid


@pytest.mark.both_users
def test_it_has_namespaces_of_its_own(cloche):
    links = [f"/proc/self/ns/{name}" for name in NAMESPACES]
    host = [os.readlink(link) for link in links]
    inside = cloche.run("readlink", *links).stdout.split()
    assert len(inside) == len(host) and not set(inside) & set(host)
    assert cloche.run("--profile=trusted", "readlink", *links).stdout.split() == host


@pytest.mark.both_users
def test_it_has_no_privileges_and_a_filter(cloche):
    lines = cloche.run("cat", "/proc/self/status").stdout.splitlines()
    status = {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}
    assert {status[f"Cap{kind}"] for kind in ["Inh", "Prm", "Eff", "Bnd", "Amb"]} == {"0" * 16}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")


@pytest.mark.both_users
def test_it_sees_the_callers_ids(cloche, profile):
    assert cloche.sh("id -u; id -g", profile).stdout == f"{cloche.user.uid}\n{cloche.user.gid}\n"


@pytest.mark.both_users
def test_it_sees_only_its_own_processes(cloche):
    assert len(cloche.sh("echo /proc/[0-9]*").stdout.split()) == 2


@pytest.mark.both_users
def test_the_host_is_hidden_and_the_system_read_only(cloche):
    note = cloche.write("note")
    script = f"""for path in {note} {cloche.home} /var/lib /sys/kernel; do [ -e $path ] && echo $path; done
        findmnt -no OPTIONS -T /usr; findmnt -no OPTIONS -T /etc"""
    assert [line[:3] for line in cloche.sh(script).stdout.splitlines()] == ["ro,", "ro,"]


@pytest.mark.both_users
def test_tmp_is_private_and_dev_works(cloche):
    name = f"/tmp/{cloche.dir.parent.name}-inside"
    script = (
        f"ls -A /tmp; echo x > {name}; echo x > /dev/null; echo x > /dev/shm/x; head -c3 /dev/urandom | wc -c"
    )
    assert cloche.sh(f"set -e; {script}").stdout == "3\n"
    assert not os.path.exists(name)


@pytest.mark.both_users
def test_it_works_in_the_workspace_as_the_caller(cloche, profile):
    cloche.write("project/in", "text", 0o600)
    project = cloche.mkdir("project", 0o700)
    assert cloche.sh("pwd; mkdir out; cp in out/", profile, "-C", "project").stdout == f"{project}\n"
    assert (project / "out/in").read_text() == "text"
    assert owner(project / "out/in") == (cloche.user.uid, cloche.user.gid)


@pytest.mark.both_users
def test_git_is_read_only_unless_granted(cloche):
    head = cloche.write(".git/HEAD", "before\n")
    script = "cat .git/HEAD; echo after > .git/HEAD; touch .git/new; mv .git moved; true"
    assert cloche.sh(script, "-C", ".").stdout == "before\n"
    assert list(head.parent.iterdir()) == [head] and head.read_text() == "before\n"
    cloche.sh("echo after > .git/HEAD", "-C", ".", "--write", ".git")
    assert head.read_text() == "after\n"


@pytest.mark.both_users
def test_a_grant_shows_one_path_and_no_sibling(cloche):
    for name in "file", "folder/file", "output/file", "log", "sibling":
        cloche.write(name, "old\n")
    script = f"cd {cloche.dir}; ls; for f in file folder/file output/file log; do echo new > $f; done; true"
    grants = ["--read=file", "--read=folder", "--write=output", "--write=log"]
    assert cloche.sh(script, *grants).stdout.split() == ["file", "folder", "log", "output"]
    contents = [(cloche.dir / name).read_text() for name in ["file", "folder/file", "output/file", "log"]]
    assert contents == ["old\n", "old\n", "new\n", "new\n"]


@pytest.mark.both_users
@pytest.mark.parametrize("order", [1, -1])
def test_the_deeper_grant_decides_in_any_order(cloche, order):
    cloche.mkdir("a/b/c")
    script = f"cd {cloche.dir}; for d in a a/b a/b/c; do touch $d/new && echo $d; done"
    assert cloche.sh(script, *["--write=a", "--read=a/b", "--write=a/b/c"][::order]).stdout == "a\na/b/c\n"


@pytest.mark.both_users
def test_a_granted_link_shows_at_both_paths(cloche):
    target = cloche.write("store/data", "text\n")
    cloche.write("store/sibling")
    (cloche.dir / "link").symlink_to("store/data")
    script = f"cat {cloche.dir}/link {target}; ls {target.parent}"
    assert cloche.sh(script, "--read=link").stdout == "text\ntext\ndata\n"


@pytest.mark.both_users
def test_an_input_is_granted_for_reading(cloche):
    data = cloche.write("data/file", "text")
    assert cloche.sh(f"cat {data}; ! touch {data}", "--input=data").stdout == "text"


@pytest.mark.both_users
def test_it_cannot_leave_a_set_id_file(cloche):
    program = cloche.write("program", mode=0o755)
    cloche.sh("! chmod u+s program && ! chmod g+s program && chmod 700 program", "-C", ".")
    assert stat.S_IMODE(program.stat().st_mode) == 0o700


@pytest.mark.both_users
@pytest.mark.parametrize(
    "option, reached",
    [
        ("--profile=governed", False),
        ("--network=none", False),
        ("--network=host", True),
        ("--profile=trusted", True),
    ],
)
def test_the_hosts_network_needs_a_grant(cloche, option, reached):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"import socket; print(socket.socket().connect_ex({server.getsockname()}) == 0)"
        assert cloche.python(script, option).stdout == f"{reached}\n"


@pytest.mark.both_users
def test_its_own_loopback_is_up(cloche):
    script = """import socket
server = socket.create_server(("127.0.0.1", 0))
print(socket.create_connection(server.getsockname()).send(b"x"))"""
    assert cloche.python(script).stdout == "1\n"


@pytest.mark.as_root
def test_roots_files_in_the_system_folders_stay_unreadable(cloche):
    script = "test -e /etc/shadow && ! test -r /etc/shadow"
    cloche.sh(script)
    cloche.sh(script, "--profile=trusted", status=1)


@pytest.mark.as_root
def test_roots_worker_acts_as_each_grants_owner(cloche):
    theirs = ORDINARY.own(cloche.mkdir("theirs", 0o700))
    mine = cloche.mkdir("mine", 0o700)
    cloche.run("-C", theirs, "--write", mine, "touch", "new", mine / "new")
    assert owner(theirs / "new") == (ORDINARY.uid, ORDINARY.gid)
    assert owner(mine / "new") == (0, 0)


@pytest.mark.as_root
def test_user_picks_the_host_identity(cloche, profile):
    shared = cloche.mkdir("shared", 0o777)
    cloche.write("shared/roots", mode=0o600)
    script = "touch new ~/new && ! test -r roots"
    cloche.sh(script, profile, "-C", shared, "--user", f"{ORDINARY.uid}:{ORDINARY.gid}")
    assert owner(shared / "new") == (ORDINARY.uid, ORDINARY.gid)


def test_an_ordinary_user_cannot_pick_another_identity(cloche, profile):
    assert "--user" in cloche.refused("run", profile, "--user", cloche.user.uid + 1, "true")


@pytest.mark.as_root
def test_a_grant_that_cannot_be_id_mapped_points_to_user(cloche):
    cloche.mkdir("ram")
    script = f"mount -t ramfs ramfs ram && exec {cloche.path} run -C ram true"
    assert "--user" in cloche.host("unshare", "--mount", "sh", "-c", script, status=125).stderr
