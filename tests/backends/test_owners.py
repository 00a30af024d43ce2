"""Owners and set-id bits, on each back end."""

import os
import stat

import pytest

TEAM = 39999
FORMS = """if True:
    import ctypes, os, sys
    def attempt(call, *arguments, **options):
        try:
            call(*arguments, **options)
            print("ok")
        except OSError as error:
            print(type(error).__name__)
"""


def special_bits(path) -> int:
    return path.stat().st_mode & (stat.S_ISUID | stat.S_ISGID)


@pytest.fixture
def shared(cloche):
    """Popen's arguments for a caller who shares the workspace through another of its groups, if it can."""
    has_team = os.getuid() == 0 and not cloche.user.is_root
    if has_team:
        os.chown(cloche.dir, -1, TEAM)
    cloche.dir.chmod(0o2775)
    return {"extra_groups": [TEAM]} if has_team else {}


@pytest.mark.both_users
@pytest.mark.parametrize("mode", [0o755, 0o2775])
def test_a_chown_to_another_owner_is_answered_as_outside(cloche, backend, mode):
    cloche.dir.chmod(mode)
    script = f"""{FORMS}
    file, here = os.open("a", os.O_CREAT), os.open(".", os.O_RDONLY)
    for ids in (1234, -1), (-1, 1234), (os.getuid(), 1234), (os.getuid(), os.getgid()), (-1, -1):
        attempt(os.chown, "a", *ids)
        attempt(os.lchown, "a", *ids)
        attempt(os.fchown, file, *ids)
        attempt(os.chown, "a", *ids, dir_fd=here)"""
    to_another = "ok" if cloche.user.is_root else "PermissionError"
    assert cloche.python(script, backend, "-C", ".").stdout.split() == [to_another] * 12 + ["ok"] * 8
    made = (cloche.dir / "a").stat()
    assert (made.st_uid, made.st_gid) == (cloche.user.uid, cloche.user.gid)


@pytest.mark.both_users
def test_a_chown_of_a_missing_file_says_so(cloche, backend):
    script = f"""{FORMS}
    attempt(os.chown, "missing", 1234, -1)
    attempt(os.chown, "/dev/null/below", -1, 1234)
    os.close(os.open("a", os.O_CREAT))
    ctypes.CDLL(None).prctl(4, 0)  # PR_SET_DUMPABLE
    attempt(os.chown, "a", 1234, -1)"""
    seen = cloche.python(script, backend, "-C", ".").stdout.split()
    assert seen == [
        "FileNotFoundError",
        "NotADirectoryError",
        "ok" if cloche.user.is_root else "PermissionError",
    ]


def test_a_copy_may_ask_for_the_group_that_stands_for_the_users_others(cloche, shared):
    """As `rsync -a` does for each group that getgroups gives, and fails if it may not."""
    cloche.dir.chmod(0o755)
    script = f"""{FORMS}
    os.close(os.open("a", os.O_CREAT))
    for group in os.getgid(), *os.getgroups():
        attempt(os.chown, "a", -1, group)"""
    assert set(cloche.python(script, "-C", ".", **shared).stdout.split()) == {"ok"}
    assert (cloche.dir / "a").stat().st_gid == cloche.user.gid


@pytest.mark.both_users
def test_a_plain_workspace_can_hold_shared_folders(cloche, backend):
    script = """set -e
        git init -q --shared repository; chmod -R o-rwx repository; cp -a repository copy
        touch file; ! chmod 2755 file 2>/dev/null"""
    assert cloche.sh(script, backend, "-C", ".").stderr == ""
    assert special_bits(cloche.dir / "copy/.git/objects") == stat.S_ISGID
    assert special_bits(cloche.dir / "file") == 0


@pytest.mark.as_root
def test_root_unpacks_an_archive_with_other_owners(cloche, backend):
    cloche.host("sh", "-c", "echo x >f; tar -cf a.tar --owner=1234 --group=1234 --remove-files f")
    assert cloche.sh("tar -xf a.tar && cat f", backend, "-C", ".").stdout == "x\n"


@pytest.mark.both_users
def test_tools_work_in_a_set_group_id_workspace(cloche, backend, shared):
    script = """set -e
        mkdir -p a/b; touch a/b/file; chmod -R g+rwX a; chmod 750 a/b
        cp -a a copy; tar -cf a.tar a; mkdir out; tar -xpf a.tar -C out
        git init -q --shared=group repository; cd repository; touch file; git add file
        git -c user.name=a -c user.email=a@example.org commit -qm first"""
    assert cloche.sh(script, backend, "-C", ".", **shared).stderr == ""
    for name in "a/b", "copy/b", "out/a/b", "repository/.git/objects/e6":
        assert special_bits(cloche.dir / name) == stat.S_ISGID
        assert (cloche.dir / name).stat().st_gid == cloche.dir.stat().st_gid


@pytest.mark.both_users
def test_no_set_id_file_can_be_made_there(cloche, backend, shared):
    script = f"""{FORMS}
    file, here = os.open("a", os.O_CREAT, 0o700), os.open(".", os.O_RDONLY)
    os.symlink("a", "link")
    for mode in 0o2755, 0o4755:
        attempt(os.chmod, "a", mode)
        attempt(os.chmod, "link", mode)
        attempt(os.chmod, f"/proc/self/fd/{{file}}", mode)
        attempt(os.chmod, "a", mode, dir_fd=here)
        attempt(os.fchmod, file, mode)
        attempt(os.open, "b", os.O_CREAT, mode)
    attempt(os.chmod, "missing", 0o2755)
    attempt(os.chmod, "/usr", 0o2755)"""
    seen = cloche.python(script, backend, "-C", ".", **shared).stdout.split()
    assert seen == ["PermissionError"] * 12 + ["FileNotFoundError", "OSError"]
    assert special_bits(cloche.dir / "a") == 0


def test_a_file_that_takes_a_directorys_place_gets_no_bit(cloche, shared):
    script = """if True:
        import ctypes, os, threading
        os.mkdir("a"); open("b", "w").close()
        file, done = os.open("b", os.O_RDONLY), threading.Event()
        def swap():
            while not done.is_set():
                ctypes.CDLL(None).renameat2(-100, b"a", -100, b"b", 2)
        threading.Thread(target=swap).start()
        outcomes = {True: 0, False: 0}
        while min(outcomes.values()) < 200:
            outcomes[ctypes.CDLL(None).chmod(b"a", 0o2755) == 0] += 1
        done.set()
        print(os.fstat(file).st_mode & 0o6000)"""
    assert cloche.python(script, "-C", ".", **shared).stdout == "0\n"
