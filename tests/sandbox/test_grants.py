"""What each profile shows, and what each kind of grant adds."""

import os

import pytest

pytestmark = pytest.mark.both_users


@pytest.mark.parametrize(
    ("profile", "status"), [("governed", 0), ("strict", 1), ("restricted", 1), ("trusted", 0)]
)
def test_who_may_write_the_workspace(cloche, profile, status):
    cloche.write("private", "text", 0o600)
    assert (
        cloche.sh("cat private; touch new", "-C", ".", "--profile", profile, status=status).stdout == "text"
    )
    assert status or (cloche.dir / "new").stat().st_uid == cloche.user.uid


def test_strict_writes_only_what_is_granted(cloche):
    cloche.mkdir("out")
    cloche.write("log")
    options = ["-C", ".", "--profile", "strict", "--write", "out", "--write", "log"]
    assert sorted(cloche.sh("find . -writable", *options).stdout.split()) == ["./log", "./out"]


def test_restricted_has_little_of_etc(cloche):
    assert "passwd" in (names := cloche.sh("ls /etc /", "--profile", "restricted").stdout.split())
    assert not {"os-release", "hostname", "resolv.conf", "opt"} & set(names)
    assert cloche.sh("awk 'BEGIN { print 1 }'", "--profile", "restricted").stdout == "1\n"


@pytest.mark.parametrize(
    "options",
    [
        "restricted --write .",
        "restricted -v .:/x",
        "restricted --device /dev/null",
        "restricted --network host",
        "restricted --allow-host example.org",
        "trusted --mask .",
        "trusted --network none",
        "trusted --tmpfs /x",
    ],
)
def test_a_profile_refuses_what_it_cannot_honour(cloche, options):
    assert f"the {options.split()[0]} profile" in cloche.refused("run", "--profile", *options.split(), "true")


def test_a_link_is_shown_with_its_target_and_no_sibling(cloche):
    cloche.write("real/file", "text\n")
    cloche.write("real/sibling")
    cloche.write("links/sibling")
    (cloche.dir / "folder").symlink_to("real")
    (cloche.dir / "links/file").symlink_to("../folder/file")
    script = f"cd {cloche.dir}; cat links/file real/file; find . -name sibling"
    assert cloche.sh(script, "--read", "links/file").stdout == "text\ntext\n"


def test_grants_in_one_folder_keep_their_links(cloche):
    cloche.write("real/a", "a")
    cloche.write("real/b", "b")
    (cloche.dir / "folder").symlink_to("real")
    options = ["-v", "folder/a:/a", "--read", "folder/b", "-w", cloche.dir]
    assert cloche.sh("cat /a folder/b", *options).stdout == "ab"


def test_the_nearest_grant_decides(cloche):
    cloche.mkdir("locked/open")
    options = ["-C", ".", "--read", "locked", "--write", "locked/open"]
    assert cloche.sh("find . -writable", *options).stdout.split() == [".", "./locked/open"]


def test_a_workspace_behind_a_link(cloche):
    cloche.write("real/.env", "private")
    (cloche.dir / "link").symlink_to("real")
    assert cloche.sh(f"cat .env {cloche.dir}/link/.env; touch new", "-C", "link").stdout == ""
    assert (cloche.dir / "real/new").exists()


def test_volumes(cloche):
    cloche.write("data/file", "text")
    options = ["-v", "data:/in:ro", "-v", "data:/deep/out", "-v", "data/file:/one:rw", "-w", "/deep/out"]
    assert cloche.sh("cat /one; touch new; ! touch /in/other /deep/other", *options).stdout == "text"
    assert sorted(os.listdir(cloche.dir / "data")) == ["file", "new"]


def test_a_volume_keeps_a_home(cloche):
    home = f"{cloche.mkdir('kept')}:{{worker}}/home"
    cloche.sh("echo text > ~/file", "-v", home)
    assert cloche.sh("cat ~/file", "-v", home).stdout == "text\n"


def test_a_tmpfs_leaves_nothing(cloche):
    cloche.write("out/old")
    options = ["-C", ".", "--profile", "strict", "--tmpfs", cloche.dir / "out", "--tmpfs", "/scratch"]
    assert cloche.sh("touch out/new /scratch/new; ls out", *options).stdout == "new\n"
    assert os.listdir(cloche.dir / "out") == ["old"]


def test_a_device(cloche):
    assert cloche.sh("ls /dev/ptmx; head -c3 /dev/zero | wc -c", "--device", "/dev/zero").stdout.endswith(
        "3\n"
    )
    assert "--device" in cloche.refused("run", "--read", "/dev/zero", "true")
    assert "not a device" in cloche.refused("run", "--device", cloche.write("file"), "true")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--read absent", "No such file"),
        ("--read /proc/self/environ", "its own"),
        ("-v .:/proc", "its own"),
        ("--tmpfs /", "its own"),
        ("-v .:/usr/absent", "create it first"),
        ("-v .:/etc/passwd", "one is a directory"),
        ("-C . -w absent", "create it first"),
    ],
)
def test_an_impossible_view_is_an_error(cloche, options, cause):
    assert cause in cloche.refused("run", *options.split(), "echo", "ran")


def test_the_root_can_be_granted(cloche):
    user = f"--user={cloche.user.uid}:{cloche.user.gid}"
    assert "var" in cloche.sh("ls /; ! touch /var/tmp/new", "--read", "/", user).stdout.split()


def test_many_grants_and_too_many(cloche):
    names = [f"data/{number}" for number in range(10001)]
    cloche.mkdir("data")
    for name in names:
        (cloche.dir / name).touch()
    reads = [f"--read={name}" for name in names]
    assert cloche.sh(f"ls {cloche.dir}/data | wc -l", *reads[1:]).stdout == "10000\n"
    assert "10,000 mounts" in cloche.refused("run", *reads, "true")


def test_a_writable_volume_may_name_a_repository(cloche):
    cloche.host("git", "init", "-q", "tb")
    cloche.sh("touch /testbed/.git/new", "-v", "tb:/testbed", status=1)
    cloche.sh("touch /testbed/.git/new", "-v", "tb:/testbed", "-v", "tb/.git:/testbed/.git:ro", status=1)
    cloche.sh("touch /testbed/.git/new", "-v", "tb:/testbed", "-v", "tb/.git:/testbed/.git:rw")
