"""`cloche explain` on files that the view lacks, masks, and places that are read-only."""

import os
import shlex
import socket
import tempfile

import pytest

from support.checkouts import checkout, git
from support.explanations import explain, follow
from support.images import busybox, tar

TOKEN = "ghp_" + "a1B2c3D4e5" * 4


@pytest.fixture
def outside(cloche):
    """A folder of the host's that no launch shows by itself."""
    return cloche.mkdir(cloche.home.parent / "outside")


def test_a_launch_that_lacks_nothing(cloche):
    result = cloche(
        "explain",
        "-C",
        ".",
        "sh",
        "-c",
        "echo hi > made; cat made absent; ls -l /usr >/dev/null; exit 3",
        status=3,
    )
    assert result.stdout == "hi\n"
    assert result.stderr.endswith("No such file or directory\ncloche: the sandbox denied nothing\n")


def test_the_launch_is_the_one_that_run_makes(cloche, outside):
    script = "env; id; grep -E 'Cap|NoNew' /proc/self/status; cut -d' ' -f5 /proc/self/mountinfo"
    script += f"; ls /proc/self/fd {outside}"
    command = ["-C", ".", "sh", "-c", script]
    assert cloche("explain", *command, status=2).stdout == cloche.run(*command, status=2).stdout


def test_a_launch_without_a_sandbox_is_refused(cloche):
    assert "no sandbox" in cloche.refused("explain", "--profile=trusted", "true")


@pytest.mark.both_users
@pytest.mark.parametrize(
    "spelling", ["{file}", "../outside/data", "link", "folder/data", "/proc/self/cwd/link"]
)
def test_a_missing_file_under_any_spelling(cloche, outside, spelling):
    file = cloche.write(outside / "data", "found\n")
    cloche.write(outside / "sibling")
    (cloche.dir / "link").symlink_to(file)
    (cloche.dir / "folder").symlink_to("../outside")
    command = ["-C", ".", "cat", spelling.format(file=file)]
    explanation = explain(cloche, *command, status=1)
    assert explanation.lines == [f"missing {file}; add --read {file}"]
    assert follow(cloche, explanation, *command).stdout == "found\n"


def test_what_the_worker_made_itself_is_not_missing(cloche, outside):
    file = cloche.write(outside / "data")
    assert (
        explain(cloche, "--tmpfs", outside, "sh", "-c", f"echo own > {file} && cat {file}", status=0).lines
        == []
    )


def test_a_folder_that_the_worker_looks_for_and_then_makes_is_not_missing(cloche, outside):
    folder = cloche.mkdir(outside / "sockets")
    script = f"test -d {folder} || mkdir {folder}; touch {folder}/own"
    assert explain(cloche, "--tmpfs", outside, "sh", "-c", script, status=0).lines == []


def test_a_file_that_the_host_has_in_var_tmp(cloche):
    with tempfile.NamedTemporaryFile(dir="/var/tmp") as file:
        os.fchmod(file.fileno(), 0o644)
        explanation = explain(cloche, "cat", file.name, status=1)
        assert explanation.lines == [f"missing {file.name}; add --read {file.name}"]
        follow(cloche, explanation, "cat", file.name)


def test_the_systems_list_of_packages_is_one_grant_and_no_credential(cloche):
    if not os.path.exists("/var/lib/dpkg/status"):
        pytest.skip("the host has no dpkg")
    explanation = explain(cloche, "dpkg", "--status", "dpkg", status=1)
    assert explanation.launch == {"read": ["/var/lib/dpkg"]}
    assert "Package: dpkg" in follow(cloche, explanation, "dpkg", "--status", "dpkg").stdout


def test_many_files_make_one_line(cloche, outside):
    files = [
        cloche.write(outside / f"set/{folder}/{name}", "x") for folder in range(40) for name in range(25)
    ]
    command = ["cat", *files]
    explanation = explain(cloche, *command)
    assert explanation.lines == [f"missing {files[0]} and 999 more; add --read {outside}/set"]
    assert follow(cloche, explanation, *command).stdout == "x" * 1000


def test_the_home_is_never_one_grant(cloche):
    files = [cloche.write(cloche.home / f"note{number:02}") for number in range(30)]
    explanation = explain(cloche, "sh", "-c", f'ls {cloche.home}; cat "$@"', "-", *files)
    assert explanation.launch == {"read": [str(file) for file in files]}
    assert explanation.lines[10:] == ["missing and 20 more of this kind"]


def test_a_folder_on_the_way_is_not_suggested(cloche, outside):
    file = cloche.write(outside / "deep/data")
    assert explain(cloche, "sh", "-c", f"test -d {outside}; cat {file}").launch == {"read": [str(file)]}
    assert explain(cloche, "ls", file.parent).launch == {"read": [str(file.parent)]}


def test_a_package_brings_its_folder(cloche, outside):
    module = cloche.write(outside / "node_modules/left/index.js")
    manifest = cloche.write(outside / "library/Cargo.toml")
    assert explain(cloche, "cat", module, manifest).launch == {
        "read": [f"{outside}/library", f"{outside}/node_modules"]
    }


def test_a_program_of_the_callers_path(cloche):
    tool = cloche.write(cloche.home / "bin/builder", "#!/bin/sh\necho built\n", 0o755)
    cloche.write(cloche.home / "bin/ls", "#!/bin/sh\n", 0o755)
    env, command = {"PATH": f"{tool.parent}:/usr/bin"}, ["sh", "-c", "ls; absent; builder"]
    explanation = explain(cloche, *command, env=env, status=127)
    assert explanation.lines == [f"missing {tool}; add --tool builder"]
    assert follow(cloche, explanation, *command, env=env).stdout.endswith("built\n")


def test_a_program_by_its_path(cloche, outside):
    tool = cloche.write(outside / "builder", "#!/bin/sh\n", 0o755)
    explanation = explain(cloche, "sh", "-c", tool, status=127)
    assert explanation.launch == {"tool": [str(tool)]}
    follow(cloche, explanation, "sh", "-c", tool)


@pytest.mark.parametrize("command", [["sh", "job"], ["sh", "-c", "true && ./job"], ["ls", "my data"]])
def test_a_forgotten_workspace(cloche, command):
    cloche.write("job", "#!/bin/sh\n", 0o755)
    cloche.mkdir("my data")
    explanation = explain(cloche, *command)
    assert explanation.launch == {"workspace": str(cloche.dir)}
    follow(cloche, explanation, *command)


def test_settings_in_the_callers_home(cloche):
    cloche.write(cloche.home / ".toolrc", "colour = on\n")
    cloche.write(cloche.home / ".config/tool/settings", "width = 3\n")
    command = ["sh", "-c", "cat ~/.toolrc $XDG_CONFIG_HOME/tool/settings"]
    explanation = explain(cloche, *command, status=1)
    assert follow(cloche, explanation, *command).stdout == "colour = on\nwidth = 3\n"


@pytest.mark.parametrize(
    ("script", "place"),
    [
        ("echo x >> part/file", "part/file"),
        ("chmod 600 part/file", "part/file"),
        ("touch part/new", "part"),
        ("mkdir -p $PWD/part/a/b", "part"),
        ("rm part/file", "part"),
        ("mv part/file part/other", "part"),
        ("ln -s x part/link", "part"),
        ("sed -i s/a/b/ part/file", "part"),
    ],
)
def test_a_write_to_a_read_only_place(cloche, script, place):
    cloche.write("part/file")
    command = ["-C", ".", "--profile=strict", "sh", "-c", script]
    explanation = explain(cloche, *command)
    assert explanation.launch == {"write": [str(cloche.dir / place)]}
    follow(cloche, explanation, *command)


def test_a_write_outside_the_view(cloche, outside):
    command = ["sh", "-c", f"echo x > {outside}/result"]
    explanation = explain(cloche, *command)
    assert explanation.lines == [f"read-only {outside}/result; add --write {outside}"]
    follow(cloche, explanation, *command)
    assert (outside / "result").read_text() == "x\n"


def test_a_new_folder_in_the_root(cloche):
    command = ["mkdir", "/scratch-of-a-test", "-p"]
    explanation = explain(cloche, *command, status=1)
    assert explanation.launch == {"tmpfs": ["/scratch-of-a-test"]}
    follow(cloche, explanation, *command)


def test_writes_that_are_not_suggested(cloche, outside):
    profile = cloche.write(cloche.home / ".profile")
    script = f"echo x >> {profile}; touch {cloche.home}/new; touch /usr/new; touch /data/new"
    explanation = explain(cloche, "-v", f"{outside}:/data:ro", "sh", "-c", script)
    assert explanation.launch == {}
    assert sorted(line[line.index("(") :] for line in explanation.lines) == [
        "(its volume is read-only; drop the :ro)",
        f"(programs outside the sandbox run or obey what is there); not suggested: --write {profile}",
        f"(that folder holds much else); not suggested: --write {cloche.home}",
        "(you cannot write there either)",
    ]


def test_what_the_profile_forbids_is_not_suggested(cloche, outside):
    file = cloche.write(outside / "data")
    explanation = explain(cloche, "-C", ".", "--profile=restricted", "sh", "-c", f"touch new; cat {file}")
    assert explanation.launch["read"].count(str(file)) == 1 and "write" not in explanation.launch
    assert "does not allow --write" in explanation.lines[-1]


def test_a_commit_gets_further_each_time(cloche):
    project = checkout(cloche, "project")
    cloche.write(cloche.home / ".gitconfig", "[user]\nname = Tester\nemail = tester@example.org\n")
    commit = ["-C", str(project), "git", "commit", "--allow-empty", "--message=second"]
    explanation = explain(cloche, *commit, status=128)
    assert explanation.launch["write"] == [f"{project}/.git"]
    assert "could then make your git run code" in explanation.stderr
    follow(cloche, explanation, *commit)
    assert git(cloche, project, "log", "-1", "--format=%an") == "Tester\n"


def test_git_that_only_reads_gets_no_write(cloche):
    assert explain(cloche, "-C", checkout(cloche, "project"), "git", "status", status=0).launch == {}


def test_git_in_a_subfolder(cloche):
    project = checkout(cloche, "project", files=("README", "part/file"))
    explanation = explain(cloche, "-C", project / "part", "git", "status", status=128)
    assert f"use -C {project} -w {project}/part" in explanation.lines[0]


def test_masks_that_were_read(cloche):
    for name in ".env", "unread/.env":
        cloche.write(name, f"TOKEN={TOKEN}\n")
    cloche.write(".npmrc", f"_authToken={TOKEN}\n")
    cloche.write("private/list", "names\n")
    explanation = explain(
        cloche, "-C", ".", "--mask=private", "sh", "-c", "ls -lA unread; cat .env .npmrc private/list"
    )
    assert explanation.launch == {}
    assert explanation.lines == [
        f"masked {cloche.dir}/private (a --mask hides it, or Cloche keeps it for itself)",
        f"credential {cloche.dir}/.env; never suggested",
        f"credential {cloche.dir}/.npmrc; never suggested",
    ]


def test_a_file_that_was_masked_for_a_secret_is_a_credential(cloche):
    file = cloche.write(".dev.vars", "# a comment\n" * 10000 + f"TOKEN={TOKEN}\n")
    assert explain(cloche, "-C", ".", "cat", file).lines == [f"credential {file}; never suggested"]


def test_an_image(cloche):
    cloche.env["CLOCHE_HOME"] = str(cloche.home / "store")
    cloche("image", "load", "-", "box", input=tar(busybox()))
    file = cloche.write(cloche.home / "data", "found\n")
    command = ["--image=box", "/bin/sh", "-c", f"test -e /usr/bin/python3; cat {file}; echo x > /bin/new"]
    explanation = explain(cloche, *command)
    assert explanation.launch == {"read": [str(file)], "writable_image": True}
    assert follow(cloche, explanation, *command).stdout == "found\n"
    assert explain(cloche, "--writable-image", "--read", file, *command, status=0).lines == []


def test_a_stage_denies_no_write(cloche):
    cloche.env["CLOCHE_HOME"] = str(cloche.home / "store")
    project = checkout(cloche, "project", files=("folder/file",))
    script = "git mv folder moved && git -c user.name=T -c user.email=t@example.org commit -m second"
    assert explain(cloche, "-C", project, "--stage=try", "sh", "-c", script, status=0).lines == []


def test_a_default_mask_over_plain_settings(cloche):
    file = cloche.write(cloche.home / ".toolrc", "colour = on\n")
    command = ["-C", cloche.home, "cat", ".toolrc"]
    explanation = explain(cloche, *command)
    assert explanation.lines == [f"masked {file}; add --read {file}"]
    assert follow(cloche, explanation, *command).stdout == "colour = on\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".ssh/anything", "x"),
        (".aws/config", "x"),
        (".netrc", "x"),
        (".cargo/credentials.toml", "x"),
        (".m2/settings.xml", "<password>x</password>"),
        ("work/settings.yaml", f"token: {TOKEN}\n"),
        ("work/server.crt", "-----BEGIN EC PRIVATE KEY-----\nx\n"),
    ],
)
@pytest.mark.parametrize(
    "script", ["cat {file}", "cat ~/{name}", "cat {outside}/innocent", "echo x >> {file}"]
)
def test_a_credential_is_never_suggested(cloche, outside, name, content, script):
    file = cloche.write(cloche.home / name, content)
    (outside / "innocent").symlink_to(file)
    explanation = explain(cloche, "sh", "-c", script.format(file=file, name=name, outside=outside))
    assert explanation.launch == {}
    assert [line.split()[0] for line in explanation.lines] == ["credential"]


def test_a_folder_comes_without_its_credentials(cloche, outside):
    files = [cloche.write(outside / f"file{number}", "x") for number in range(5)]
    key = cloche.write(outside / "deep/deploy.key", "key")
    explanation = explain(cloche, "cat", *files)
    assert explanation.launch == {"read": [str(outside)], "mask": [str(key)]}
    assert follow(cloche, explanation, "cat", key, *files).stdout == "xxxxx"
    for number in range(10):
        cloche.write(outside / f"more{number}.key", "key")
    assert explain(cloche, "ls", outside).launch == {}


def test_a_socket_is_named_and_not_suggested(cloche, outside):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(outside / "service"))
        script = f"import socket; socket.socket(socket.AF_UNIX).connect('{outside}/service')"
        explanation = explain(cloche, "python3", "-c", script, status=1)
    assert explanation.launch == {}
    assert explanation.lines[0].endswith(f"not suggested: --read {outside}/service")


def test_names_are_harmless_on_a_terminal_and_in_a_shell(cloche, outside):
    names = ["\x1b]0;title\x07", "line\ncloche: break", os.fsdecode(b"\xff\x9b"), "it's $(a b)"]
    files = [cloche.write(outside / name) for name in names[1:]]
    files.append(cloche.write(cloche.home / names[0]))
    explanation = explain(cloche, "sh", "-c", 'cat "$@" 2>/dev/null', "-", *files)
    assert len(explanation.stderr.splitlines()) == 4 and explanation.stderr.replace("\n", "").isprintable()
    assert explanation.launch == {"read": [str(files[2])]}
    assert [shlex.split(line.split("; add")[1]) for line in explanation.lines if "; add" in line] == [
        ["--read", str(files[2])]
    ]


def test_a_secret_in_a_name_is_redacted(cloche, outside):
    cloche.write(outside / TOKEN)
    file = cloche.write(outside / "data", "found")
    command = [
        "-C",
        ".",
        "--profile=strict",
        "--secret=KEY",
        "sh",
        "-c",
        f"touch $KEY; cat {outside}/$KEY; cat {file}",
    ]
    explanation = explain(cloche, *command, env={"KEY": TOKEN})
    assert TOKEN not in explanation.stderr + str(explanation.launch)
    assert f"read-only {cloche.dir}/[REDACTED]; add --write {cloche.dir}" in explanation.lines
    assert follow(cloche, explanation, *command, env={"KEY": TOKEN}).stdout == "found"


def test_a_worker_that_was_ended_is_explained(cloche, outside):
    file = cloche.write(outside / "data")
    explanation = explain(cloche, "sh", "-c", f"cat {file}; kill -KILL $$", status=137)
    assert explanation.launch == {"read": [str(file)]}


def test_bad_arguments_fail_as_they_would(cloche):
    script = """if True:
        import ctypes
        libc = ctypes.CDLL(None, use_errno=True)
        for path in None, ctypes.c_void_p(8), b"", b"a" * 5000, b"/" + b"b" * 300, b"/loop/../" * 400:
            print(libc.open(path, 0), ctypes.get_errno(), libc.openat(99, path, 0), ctypes.get_errno())
        print(libc.connect(99, ctypes.c_void_p(8), 1 << 20), ctypes.get_errno())
    """
    assert cloche("explain", "python3", "-c", script).stdout == cloche.python(script).stdout


def test_a_program_that_exists_nowhere_is_reported_as_by_run(cloche):
    assert cloche("explain", "absent", status=127).stderr == cloche.run("absent", status=127).stderr
