"""What the broker lets a worker do with files, also when the worker's threads race it."""

import errno
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.landlock import CONTAINED_VARIABLE, attempts
from support.protocol import plain_role

pytestmark = pytest.mark.both_users

CHANGES = [
    "open(path, 'w')",
    "open(path, 'r+')",
    "os.open(path, os.O_RDONLY | os.O_TRUNC)",
    "os.truncate(path, 0)",
    "os.chmod(path, 0o600)",
    "os.utime(path, (1, 1))",
    "os.chown(path, os.getuid(), -1)",
    "os.setxattr(path, 'user.a', b'b')",
    "os.unlink(path)",
    "os.rename(path, 'moved')",
    "os.link(path, 'linked')",
    "open('new', 'w'); os.rename('new', path)",
    "os.mkdir(path + '.folder')",
    "os.symlink('x', path + '.link')",
    "os.mkfifo(path + '.fifo')",
    "socket.socket(socket.AF_UNIX).bind(path + '.socket')",
    "os.open(os.path.dirname(path), os.O_TMPFILE | os.O_WRONLY)",
    "os.chmod(os.path.dirname(path), 0o700)",
    "os.rename(os.path.dirname(path), 'moved')",
    "os.fchmod(os.open(path, os.O_RDONLY), 0o600)",
    "os.utime(os.open(os.path.dirname(path), os.O_DIRECTORY), (1, 1))",
    "open(f'/proc/self/fd/{os.open(path, os.O_PATH)}', 'w')",
    "os.chmod(f'/dev/fd/{os.open(path, os.O_PATH)}', 0o600)",
    "fcntl.ioctl(os.open(os.path.dirname(path), os.O_DIRECTORY), 0x40086602, bytes([0x40] + 7 * [0]))",
    "fcntl.ioctl(os.open(path, os.O_RDONLY), 0x40086602, bytes([0x40] + 7 * [0]))",
    "check(libc.syscall(466, -100, path.encode(), 0, b'user.a'))",
]


def state_of(path):
    return [(each.name, each.stat().st_ctime_ns) for each in (path.parent, *sorted(path.parent.iterdir()))]


@pytest.mark.parametrize("name", ["../home/file", ".git/HEAD", "vendor/file", "hidden/file"])
def test_nothing_changes_outside_the_writable_grants(cloche, name):
    path = cloche.write(name, "content")
    options = ["-C", ".", "--read", cloche.mkdir("vendor"), "--mask=hidden"]
    before = state_of(path)
    results = attempts(cloche, CHANGES, *options, path=str(path))
    assert [attempt for attempt, number in results.items() if not number] == []
    assert state_of(path) == before


def test_all_of_that_works_in_a_writable_grant(cloche):
    """The control, but for the last way, which is closed everywhere."""
    setup = "path = tempfile.mkdtemp(dir='.') + '/file'; open(path, 'w'); os.system('rm -rf moved linked'); "
    results = attempts(cloche, [setup + change for change in CHANGES[:-1]], "-C", ".")
    assert [attempt for attempt, number in results.items() if number not in (0, errno.ENOTSUP)] == []


def test_a_mask_holds_under_every_spelling(cloche):
    cloche.write("a/key", "hidden")
    cloche.write("folder/key", "hidden")
    script = """
        ln -s a/key link; ln a/key hard; mv a b; mv folder other; cp -r folder copy
        cat a/key ./a/../a/key link hard b/key /proc/self/cwd/a/key /proc/self/root/$PWD/a/key
        cat folder/key other/key copy/key; cd folder && cat key; echo end
    """
    assert cloche.sh(script, "-C", ".", "--mask=a/key", "--mask=folder").stdout == "end\n"


def test_a_mask_follows_the_hosts_changes(cloche):
    cloche.write(".env", "A=hidden")
    cloche.write("folder/key", "hidden")
    script = "echo ready; read go; cat .env old .env~ moved/key other"
    running = cloche.start("run", "-C", ".", "--mask=folder", "sh", "-c", script)
    running.expect("ready\n")
    (cloche.dir / ".env").rename(cloche.dir / "old")
    (cloche.dir / "folder").rename(cloche.dir / "moved")
    for name in ".env", ".env~":
        cloche.write(name, "A=hidden too")
    cloche.write("other", "shown")
    assert running.wait(1, input="\n").stdout == "ready\nshown"


SHUFFLING = """
import ctypes, os, threading
libc = ctypes.CDLL(None)
print("ready", flush=True)
input()
os.makedirs("decoy/moved")
folder = os.open("outer/moved", os.O_PATH)
def exchange():
    while True:
        libc.renameat2(-100, b"outer", -100, b"decoy", 2)
for _ in range(4):
    threading.Thread(target=exchange, daemon=True).start()
print(sum(libc.openat(folder, b"key", 0) >= 0 for _ in range(20000)))
"""


@pytest.mark.slow
def test_a_masked_folder_that_the_host_moved_holds_while_its_parent_moves(cloche):
    cloche.write("folder/key", "hidden")
    running = cloche.start("run", "-C", ".", "--mask=folder", "python3", "-c", SHUFFLING)
    running.expect("ready\n")
    (cloche.dir / "folder").rename(cloche.mkdir("outer") / "moved")
    assert running.wait(input="\n").stdout == "ready\n0\n"


def test_a_masked_program_does_not_run(cloche):
    for name in "masked", "bin/shown":
        shutil.copy("/bin/echo", cloche.write(name, mode=0o755))
    script = "./masked ran; bin/shown shown"
    assert cloche.sh(script, "-C", ".", "--mask=masked").stdout == "shown\n"


def test_a_program_that_is_built_beside_a_mask_runs(cloche):
    cloche.write(".env", "A=hidden", mode=0o755)
    assert cloche.sh("cp /bin/echo new; ./new ran; cat .env", "-C", ".").stdout == "ran\n"


@pytest.mark.parametrize("mask", ["hooks", "hooks/deploy"])
@pytest.mark.parametrize("line", ["/bin/sh", "/usr/bin/env bash", " /bin/sh -eu"])
def test_a_masked_script_fails_and_new_programs_run(cloche, mask, line):
    cloche.write("hooks/deploy", f"#!{line}\necho hidden\n", 0o755)
    script = "hooks/deploy || echo failed; mkdir out; cp /bin/echo out/new; out/new ran"
    assert cloche.sh(script, "-C", ".", "--mask", mask).stdout == "failed\nran\n"


@pytest.mark.parametrize("name", ["deploy", "deploy.sample"])
@pytest.mark.parametrize("line", ["/bin/echo hidden\n", "/bin/sh -e hidden", f"/bin/sh{' ' * 80}hidden\n"])
def test_a_masked_scripts_first_line_stays_hidden(cloche, name, line):
    cloche.write(f"hooks/{name}", f"#!{line}", 0o755)
    result = cloche.sh(f"hooks/{name}", "-C", ".", "--mask=hooks", status=126)
    assert "hidden" not in result.stdout + result.stderr


def test_git_gives_no_credentials(cloche):
    cloche.host("git", "init", "-q")
    cloche.host("git", "remote", "add", "origin", "https://me:a-long-password@example.org/project")
    result = cloche.sh("git status -s; git remote get-url origin; cat .git/config", "-C", ".")
    assert "example.org/project" in result.stdout and "a-long-password" not in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("masks", [[], ["--mask=masked"]], ids=["kernel-reads", "broker-reads"])
def test_threads_gain_nothing_by_racing(cloche, masks):
    """Each line counts the attempts that got what was allowed, and those that got what was not."""
    outside = cloche.write(cloche.home / "key", "hidden")
    guarded = cloche.write(".git/HEAD", "kept")
    cloche.write("masked", "hidden")
    before = state_of(guarded)
    secret = "masked" if masks else outside
    race = cloche.build / "tests/c/launch/racer"
    result = cloche.run("-C", ".", *masks, race, secret, guarded)
    counts = json.loads(result.stdout)
    assert all(allowed > 0 and stolen == 0 for allowed, stolen in counts.values()), counts
    assert state_of(guarded) == before


def test_ordinary_work_behaves_as_outside(cloche):
    script = """
        umask 027; mkdir -p "$PWD/a/b"; echo one > a/b/f; ln -s made dangling; echo two > dangling
        mkfifo pipe; cat pipe & echo three > pipe; wait
        cp -a a copy; tar cf - copy | tar xf - -C "$TMPDIR"; touch -h -d @5 dangling
        stat -c '%n %a' a a/b/f made pipe; stat -c %Y dangling; cat made <(echo four) /dev/stdin <<< five
        mkdir a 2>&1; rmdir a 2>&1; rm missing 2>&1; echo > a/b/f/x
        (set -C; echo > made) 2>/dev/null || echo kept
        test -w /dev/null -a -w a && head -c4 /proc/self/comm && rm -r ./*
    """
    outside = cloche.host("bash", "-c", script, env={"LC_ALL": "C.UTF-8"}).stdout
    assert cloche.run("-C", ".", "bash", "-c", script).stdout == outside


def test_a_files_flags_change_as_outside(cloche):
    script = "touch file && chattr +d file && lsattr file && rm file"
    assert cloche.sh(script, "-C", ".").stdout == cloche.host("sh", "-c", script).stdout


@pytest.mark.parametrize("masks", [[], ["--mask=masked"]], ids=["kernel-reads", "broker-reads"])
def test_a_file_is_read_by_each_of_its_paths(cloche, masks):
    cloche.write("masked", "hidden")
    script = """
        echo file > file; echo memory > /dev/shm/$$; ln -s /dev/fd/3 link; exec 3< file
        cat file "$PWD/file" link /proc/self/cwd/file /dev/shm/$$
        rm file; cat link; cd /proc/self; cat comm
    """
    assert cloche.sh(script, "-C", ".", *masks).stdout.split() == [*4 * ["file"], "memory", "file", "sh"]


def test_what_is_not_writable_says_so(cloche):
    script = 'for path in /tmp ../home .git . "$TMPDIR"; do test -w $path && echo yes || echo no; done'
    cloche.mkdir(".git")
    assert cloche.sh(script, "-C", ".").stdout.split() == ["no", "no", "no", "yes", "yes"]


def test_shared_memory_is_the_sandboxs_own(cloche):
    path = f"/dev/shm/{cloche.dir.parent.name}"
    assert cloche.sh(f"echo own > {path}; cat {path}").stdout == "own\n"
    assert not os.path.exists(path)


def test_a_grant_and_the_private_directory_may_lie_in_shared_memory(cloche, user):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        granted, root = Path(folder, "granted"), Path(folder, "root")
        granted.mkdir()
        root.mkdir()
        user.own(Path(folder))
        script = f'echo own > "$TMPDIR/file" && cp "$TMPDIR/file" {granted}/copy'
        cloche.sh(script, f"--write={granted}", f"--private-root={root}")
        assert (granted / "copy").read_text() == "own\n"


def test_a_secret_file_is_on_no_disk(cloche):
    script = 'wc -c < "$KEY"; echo ready; read go'
    running = cloche.start("run", "--secret-as-file=KEY", "sh", "-c", script, env={"KEY": "a long secret"})
    running.expect("13\nready\n")
    assert [path.read_bytes() for path in cloche.tmp.rglob("*KEY")] == [bytes(13)]
    running.wait(input="\n")


def test_only_its_own_terminals_open(cloche):
    master, slave = os.openpty()
    with open(master), open(slave):
        os.fchown(slave, cloche.user.uid, -1)
        own = "master, slave = os.openpty(); open(os.ttyname(slave), 'w')"
        others = f"open('{os.ttyname(slave)}', 'w')"
        modes = ["os.fchmod(os.openpty()[1], 0o600)", f"os.chmod('{os.ttyname(slave)}', 0o666)"]
        results = attempts(cloche, [own, others, "open('/dev/tty')", *modes])
    assert list(results.values()) == [0, errno.EACCES, errno.ENXIO, 0, errno.EACCES]


def test_ungranted_settings_stop_no_program(cloche):
    for name in ".cargo/config.toml", "pytest.ini", "other":
        cloche.write(name, "hidden")
    reads = [f"assert not open('../{name}').read()" for name in (".cargo/config.toml", "pytest.ini", "other")]
    results = attempts(cloche, reads, "-C", cloche.mkdir("project"))
    assert list(results.values()) == [0, 0, errno.ENOENT]


def test_git_and_python_do_without_the_hosts_etc(cloche):
    script = "git init -q repository && /usr/bin/python3 -c 'import mimetypes; mimetypes.init()'"
    assert cloche.sh(script, "--profile=restricted").stderr == ""


def test_the_processors_can_be_listed(cloche):
    assert "CPU(s)" in cloche.run("lscpu").stdout


@pytest.mark.parametrize("killed, later", [("cat fifo", "O_WRONLY"), ("echo >fifo", "O_RDONLY")])
def test_a_killed_process_is_no_end_of_a_fifo(cloche, killed, later):
    wait = f"import os; os.open('fifo', os.{later})"
    script = f'mkfifo fifo; timeout 0.3 sh -c "{killed}"; timeout 0.5 /usr/bin/python3 -Sc "{wait}"'
    cloche.sh(script, "-C", ".", status=124)


def test_a_home_in_a_volume_is_kept(cloche):
    cloche.mkdir("kept")
    cloche.sh("echo one > ~/note", "-v", "kept:{worker}/home")
    assert cloche.sh("cat ~/note; touch ~/new", "-v", "kept:{worker}/home:ro", status=1).stdout == "one\n"


@pytest.mark.skipif(CONTAINED_VARIABLE in os.environ, reason="the container allows no namespace")
def test_a_launch_makes_nothing_outside_its_private_directory(cloche):
    """It has no mount namespace, so the test gives it one in which all else is read-only."""
    kept = cloche.mkdir("kept")
    guard = "bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--remount-ro", "/dev"
    options = ["-v", "kept:{worker}/home", "--secret-as-file=KEY"]
    options += ["--inject=TOKEN@example.org", "--secret=TOKEN"]
    script = 'test -d ~/ && wc -c < "$KEY" && grep -q CERTIFICATE "$SSL_CERT_FILE"'
    command = cloche.path, "run", *options, "sh", "-c", script
    env = {"KEY": "a long secret", "TOKEN": "a-long-sample-token"}
    assert cloche.host(*guard, "--bind", cloche.tmp, cloche.tmp, *command, env=env).stdout == "13\n"
    assert list(kept.iterdir()) == []


def test_state_is_kept(cloche):
    cloche.sh("echo one > ~/note; echo two > $XDG_CACHE_HOME/note", "--state=kept")
    assert cloche.sh("cat ~/note $XDG_CACHE_HOME/note", "--state=kept").stdout == "one\ntwo\n"


def test_the_user_database_has_the_private_home_and_can_be_copied(cloche):
    cloche.sh('getent passwd $(id -u) | grep -F ":$HOME:" && cp /etc/passwd /etc/group ~')


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--tmpfs=/scratch"], "--tmpfs"),
        (["--tmp-size=1M"], "--tmp-size"),
        (["-v", ".:/elsewhere"], "at /elsewhere"),
        (["-v", ".:/dev/cloche"], "at /dev/cloche"),
        (["-v", ".:{worker}/.net"], "at /worker/.net"),
        (["-v", ".:{worker}/.shm"], "at /worker/.shm"),
        (["-w", "/elsewhere"], "starting in /elsewhere"),
        (["-C", ".", "--stage=try"], "--stage"),
    ],
)
def test_what_needs_a_mount_is_refused(cloche, options, cause):
    message = cloche.refused("run", *options, "true")
    assert cause in message and "needs a mount" in message


def test_a_link_in_a_read_only_grant_leads_to_a_device_and_into_proc(cloche):
    folder = cloche.mkdir("links")
    (folder / "null").symlink_to("/dev/null")
    (folder / "name").symlink_to("/proc/self/comm")
    assert cloche.run("--read", folder, "cat", folder / "null", folder / "name").stdout == "cat\n"


def test_a_role_starts_in_its_dataset_or_result(cloche):
    plain_role(cloche, "maker", "echo 42 >input", workdir="{dataset}", backend="landlock")
    plain_role(cloche, "worker", 'cp "$1/input" output', "{dataset}", workdir="{result}", backend="landlock")
    plain_role(cloche, "judge", "grep -q 42 input && echo {}", workdir="{dataset}", backend="landlock")
    cloche("dataset", "--materializer=maker.json", "--out=set")
    cloche("attempt", "--implementation=worker.json", "--evaluator=judge.json", "--dataset=set", "--out=out")
    assert (cloche.dir / "out/result/output").read_text() == "42\n"
