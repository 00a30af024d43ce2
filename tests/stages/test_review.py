"""What `diff` shows and leaves out, and the commands around it."""

import json
import os
import pty
import random
import re
import signal
from contextlib import suppress

import pytest

from support.stages import STRACE, Workspace, snapshot

SECRET = "tok-4f9a1c7e52b8d3a6"
WITH_SECRET = {"env": {"SOURCE": SECRET}}
DECLARED = "--secret=TOKEN=env:SOURCE"
UNSCANNED = "unscanned, so its files may hold secrets: a launch was killed, or failed at its end"


def on_terminal(cloche, *arguments, **variables):
    near, far = pty.openpty()
    running = cloche.start(*arguments, stdout=far, env=variables)
    os.close(far)
    output = b""
    with suppress(OSError):
        while data := os.read(near, 65536):
            output += data
    os.close(near)
    running.wait()
    return output.decode().replace("\r\n", "\n")


def test_the_patch_is_gits(cloche):
    workspace = Workspace(cloche, "seq 30 > a; echo b > b; printf x > c", repository=True)
    workspace.work("sed -i 's/^2$/two/; /25/d' a; rm b; chmod +x c; printf y >> c; echo new > d")
    patch = workspace.diff()
    assert workspace.diff("--stat").endswith(" 4 files changed, 3 insertions(+), 4 deletions(-)\n")
    assert workspace.review()["changes"][0] == {
        "path": "a",
        "change": "modified",
        "type": "file",
        "old_mode": "100644",
        "new_mode": "100644",
        "binary": False,
        "insertions": 1,
        "deletions": 2,
    }
    workspace.apply()
    assert patch == workspace.host("git add -N d; git diff")


def test_what_a_patch_cannot_say_is_noted(cloche):
    workspace = Workspace(cloche, "mkdir old; touch f")
    workspace.work("rmdir old; mkdir new; chmod 666 f")
    assert workspace.diff() == "# mode 0666: f\n# new empty folder: new\n# removed empty folder: old\n"


def test_a_terminal_gets_colour_a_pager_and_no_control_character(cloche):
    workspace = Workspace(cloche, repository=True)
    workspace.work(
        r"""printf 'a\e]0;title\a\rb\xc2\x9b\xe2\x80\xae\xff\té\n' > $'name\e[2J'; printf '\0' > binary
        git add .; git commit -qm $'subject\e[2J'"""
    )
    shown = on_terminal(cloche, "stage", "diff", workspace.name, PAGER="sed 's/^/paged:/'")
    assert "paged:\x1b[32m+a\\x1b]0;title\\x07\\x0db\\xc2\\x9b\\xe2\\x80\\xae\\xff\té\x1b[m\n" in shown
    assert "Binary files /dev/null and b/binary differ" in shown
    assert "\x1b" not in re.sub("\x1b\\[\\d*m", "", shown)
    for arguments in ["diff"], ["diff", "--stat"], ["diff", "--json"], ["apply"]:
        assert "\x1b" not in on_terminal(cloche, "stage", *arguments, workspace.name, NO_COLOR="1", PAGER="")


def test_paths(cloche):
    workspace = Workspace(cloche, "mkdir d; touch d/a d/b dd")
    workspace.work("for name in d/a d/b dd; do echo new > $name; done")
    cloche.host("ln", "-s", "project", "alias")
    assert list(workspace.changed("d/")) == ["d/a", "d/b"]
    assert list(workspace.changed(workspace.dir / "dd", cloche.dir / "alias/d/a")) == ["d/a", "dd"]
    assert "lies outside" in cloche.refused("stage", "apply", workspace.name, "../outside")
    assert "neither the stage" in cloche.refused("stage", "apply", workspace.name, "d", "typo")
    assert "--stat belongs" in cloche.refused("stage", "apply", workspace.name, "--stat")
    workspace.apply("b", cwd=workspace.dir / "d")
    assert list(workspace.changed()) == ["d/a", "dd"]


def test_ignored_files_come_only_when_named(cloche):
    workspace = Workspace(
        cloche, r"printf 'build/\n*.o\n' > .gitignore; mkdir src; touch kept.o src/old.o", repository=True
    )
    workspace.host("git add -f kept.o")
    workspace.work("mkdir build; echo new | tee build/a build/b src/a.c src/a.o kept.o; rm src/old.o")
    assert "# left out: 4 ignored files (build/, src/a.o, src/old.o)" in workspace.diff()
    workspace.apply(".", "src")
    assert sorted(workspace.files()) == [".gitignore", "kept.o", "src", "src/a.c", "src/old.o"]
    assert workspace.host("cat kept.o") == "new\n"
    assert list(workspace.changed("build", "src/a.o")) == ["build/a", "build/b", "src/a.o"]
    workspace.apply("build")
    assert workspace.host("ls build") == "a\nb\n"


def test_the_stages_own_ignore_rules_hide_nothing(cloche):
    workspace = Workspace(cloche, repository=True)
    workspace.work("mkdir d; echo '*' | tee .gitignore d/.gitignore .git/info/exclude; echo x > d/hidden")
    assert list(workspace.changed()) == [".gitignore", "d/.gitignore", "d/hidden"]


def test_a_folder_with_ignored_files_is_not_removed_with_them(cloche):
    workspace = Workspace(cloche, "echo '*.db' > .gitignore; mkdir d e; touch d/code d/data.db e/data.db")
    workspace.work("rm -r d e; echo file > e")
    assert workspace.conflicts() == ["e"]
    workspace.apply("d")
    assert workspace.host("ls d") == "data.db\n"


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 10))])
def test_ignore_rules_are_gits(cloche, seed):
    dice = random.Random(seed)
    parts = ["a", "b", "*", "**", "?.c", "*.c", "[ab]", "[!a]*", "x.c", "\\#", "y\\ "]

    def rules():
        lines = (
            dice.choice(["", "", "!"])
            + dice.choice(["", "/"])
            + "/".join(dice.choices(parts, k=dice.randint(1, 3)))
            + dice.choice(["", "", "/", "  "])
            for _ in range(4)
        )
        return dice.choice(["", "\ufeff"]) + dice.choice(["\n", "\r\n"]).join([*lines, "#", ""])

    workspace = Workspace(cloche, repository=True)
    cloche.write(cloche.home / ".config/git/ignore", rules())
    for name in ".git/info/exclude", ".gitignore", "a/.gitignore", "a/b/.gitignore":
        cloche.write(workspace.dir / name, rules())
    script = "mkdir -p {a,b}/{a,b}/{a,b}; touch {.,{a,b}{,/a,/b}{,/a,/b}}/{x.c,long.c,'#','y '}"
    workspace.work(script)
    shown = {change["path"] for change in workspace.review()["changes"] if change["type"] == "file"}
    others = workspace.host(script + "; git ls-files -z --others --exclude-standard").split("\0")[:-1]
    assert shown == {path for path in others if not path.endswith(".gitignore")}


def test_a_file_with_a_secret_is_named_and_not_printed(cloche):
    workspace = Workspace(cloche)
    script = """echo plain > plain; echo $TOKEN > leak; base64 leak > encoded; ln -s $TOKEN link
        mkdir in-$TOKEN; touch in-$TOKEN/f"""
    workspace.work(script, DECLARED, **WITH_SECRET)
    assert workspace.left_out() == dict.fromkeys(["leak", "encoded", "link", "in-[REDACTED]"], "secret")
    shown = [
        workspace.diff(),
        workspace.diff("--stat"),
        workspace.diff("--json"),
        workspace.diff("leak", "link"),
    ]
    assert "leak holds a secret" in shown[0] and "+plain" in shown[0]
    assert SECRET not in "".join(shown) + workspace.apply().stdout
    assert list(workspace.files()) == ["plain"]
    own = [content for path, (_, content) in snapshot(workspace.stored).items() if "upper" not in path]
    assert SECRET.encode() not in b"".join(own)
    workspace.apply("leak")
    assert workspace.host("cat leak") == SECRET + "\n"


def test_a_note_lasts_until_a_launch_with_the_secret_finds_it_gone(cloche):
    workspace = Workspace(cloche)
    workspace.work("echo $TOKEN | tee a b c", DECLARED, **WITH_SECRET)
    workspace.work("mv a moved; sed -i 1iline b", DECLARED, env={"SOURCE": "another-value-altogether"})
    assert list(workspace.left_out()) == ["b", "c", "moved"]
    workspace.work("echo clean > c", DECLARED, **WITH_SECRET)
    assert (list(workspace.left_out()), list(workspace.changed())) == (["b", "moved"], ["c"])


@pytest.mark.parametrize("then", ["true", "git gc -q"])
def test_a_secret_in_a_commit_holds_the_history_back(cloche, then):
    workspace = Workspace(cloche, repository=True)
    script = f"echo $TOKEN > f; git add f; git commit -qm add; git rm -q f; git commit -qm remove; {then}"
    workspace.work(script, DECLARED, **WITH_SECRET)
    assert "they hold a secret" in workspace.apply().stdout
    assert workspace.git("log", "--format=%s") == "first\n"
    workspace.apply(".git")
    assert workspace.git("log", "--format=%s") == "remove\nadd\nfirst\n"


def test_a_killed_launch_leaves_the_stage_unscanned(cloche):
    workspace = Workspace(cloche)
    running = workspace.start("echo $TOKEN > leak", DECLARED, **WITH_SECRET)
    running.signal(signal.SIGKILL)
    running.wait(-signal.SIGKILL)
    assert "unscanned" in workspace.diff()
    workspace.work("true")
    assert UNSCANNED in workspace.diff()
    workspace.work("true", DECLARED, **WITH_SECRET)
    assert (workspace.review()["unscanned"], workspace.left_out()) == (False, {"leak": "secret"})


def test_a_full_disk_leaves_the_stage_unscanned(cloche):
    Workspace(cloche)
    script = f"""
        mkdir small; mount -t tmpfs -o size=1m small small; export CLOCHE_HOME=$PWD/small
        cloche="setpriv --inh-caps=-all --ambient-caps=-all {cloche.path}"
        $cloche run -C project --stage full -- sh -c 'yes | head -c 2000000 > large 2> /dev/null' && exit 1
        $cloche stage diff full --stat"""
    result = cloche.host("unshare", "--mount", "--map-current-user", "--keep-caps", "sh", "-ec", script)
    if "no extended attributes" in result.stderr:
        pytest.skip("before Linux 6.6, a tmpfs cannot hold a stage")
    assert "No space left on device" in result.stderr and UNSCANNED in result.stdout


def test_list_and_remove(cloche):
    assert json.loads(cloche("stage", "ls", "--json").stdout) == []
    first, second = Workspace(cloche, name="first"), Workspace(cloche, name="second")
    first.work("yes | head -c 3M > big; mkdir closed; touch closed/f; chmod 0 closed")
    second.work("true")
    heading, row, _ = cloche("stage", "ls").stdout.splitlines()
    assert heading.split() == ["NAME", "AGE", "SIZE", "WORKSPACE"]
    assert re.fullmatch(rf"first +\d+ s +3\.0 MiB  {first.dir}", row)
    cloche("stage", "rm", "first", "second")
    assert list(first.stored.parent.iterdir()) == [] and first.files() == {}
    for action in "rm", "diff", "apply":
        assert "there is no stage first" in cloche.refused("stage", action, "first")
        assert "a stage's name" in cloche.refused("stage", action, "../images")


def test_a_later_format_is_refused_and_can_be_removed(cloche):
    workspace = Workspace(cloche)
    workspace.work("touch f")
    description = workspace.stored / "description"
    description.write_bytes(description.read_bytes().replace(b"cloche stage 1\n", b"cloche stage 2\n"))
    for command in ["stage", "apply", workspace.name], workspace.launch("true"):
        assert "format of a later Cloche" in cloche.refused(*command)
    assert "format of a later Cloche" in cloche("stage", "ls").stdout
    cloche("stage", "rm", workspace.name)


def test_the_cost_does_not_follow_the_size_of_the_workspace(cloche):
    def calls(name, count):
        folders = f"seq -f f%g {count} | xargs mkdir; seq -f f%g/file {count} | xargs touch"
        workspace = Workspace(cloche, f"mkdir d; cd d; touch 1 2; {folders}", name, repository=True)
        workspace.work("echo new | tee d/1 d/new; rm d/2")
        trace = [*STRACE, "-etrace=%file,getdents64", cloche.path, "stage"]
        return [
            len(
                re.findall(
                    r"\b(?:open|stat|newfstat|getdents)\w*\(", cloche.host(*trace, action, name).stderr
                )
            )
            for action in ("diff", "apply")
        ]

    # A few calls depend on whether two changes fall into one tick of the clock.
    assert calls("project-2", 1000) == pytest.approx(calls("project-1", 10), abs=20)


def test_the_hosts_side_of_a_patch_prints_no_secret(cloche):
    workspace = Workspace(cloche, f"mkdir d; echo key = {SECRET} | tee cleaned removed d/removed")
    workspace.work("echo clean > cleaned; rm -r removed d", DECLARED, **WITH_SECRET)
    workspace.work("true")
    assert SECRET not in workspace.diff() and "# not shown: d/removed is removed" in workspace.diff()
    workspace.apply()
    assert (list(workspace.files()), workspace.left_out()) == (["cleaned"], {"cleaned": "secret"})


def test_applying_the_workers_rules_lets_no_unseen_file_through(cloche):
    workspace = Workspace(cloche, "echo unseen > .gitignore")
    workspace.work(": > .gitignore; mkdir unseen; touch unseen/f")
    workspace.apply()
    workspace.apply()
    assert list(workspace.files()) == [".gitignore"]


HOST = r"""
import ctypes, errno, signal, sys

class Error(ctypes.Structure):
    _fields_ = [("status", ctypes.c_int), ("number", ctypes.c_int), ("rest", ctypes.c_char * 1016)]

signal.signal(signal.SIGCHLD, signal.SIG_IGN)
library, error = ctypes.CDLL(sys.argv[1]), Error()
Sink = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
failing_sink = Sink(lambda *_: -1)
assert library.cloche_stage_diff(b"project", None, 0, failing_sink, None, None) == -1
assert library.cloche_stage_apply(b"project", None, 1 << 20, None, None, None) == -1
result = library.cloche_stage_apply(b"project", None, 0, None, None, ctypes.byref(error))
print(result, errno.errorcode.get(error.number))
"""


def test_the_calls_from_another_host(cloche, sanitized):
    if sanitized:
        pytest.skip("Python cannot load a library that has a sanitizer")
    workspace = Workspace(cloche)
    running = workspace.start("seq 200000 > f")
    host = ["python3", "-c", HOST, cloche.build / "libcloche.so"]
    assert cloche.host(*host).stdout == "-1 EBUSY\n"
    running.wait()
    assert cloche.host(*host).stdout == "0 None\n"
    assert list(workspace.files()) == ["f"]
