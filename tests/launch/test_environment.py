"""What a worker starts with, seen from inside after exec."""

import os
import signal
from pathlib import PurePath

import pytest
from support.launches import delivered, worker_variables

PLAIN = {
    "LANG": "C.UTF-8",
    "LC_ALL": "C.UTF-8",
    "TZ": "UTC",
    "PYTHONNOUSERSITE": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}
FOLDERS = {
    "HOME": "home",
    "R_USER": "home",
    "TMPDIR": "tmp",
    "TMP": "tmp",
    "TEMP": "tmp",
    "XDG_CONFIG_HOME": "config",
    "XDG_CACHE_HOME": "cache",
    "XDG_DATA_HOME": "data",
    "XDG_STATE_HOME": "state",
    "XDG_RUNTIME_DIR": "runtime",
    "PYTHONUSERBASE": "data/python",
    "PIP_CACHE_DIR": "cache/pip",
    "UV_CACHE_DIR": "cache/uv",
    "R_LIBS_USER": "cache/r/library",
    "JULIA_DEPOT_PATH": "cache/julia",
}
HOSTILE = {
    **{name: "/hostile" for name in [*PLAIN, *FOLDERS] if name != "TMPDIR"},
    "LD_LIBRARY_PATH": "/hostile",
    "PYTHONPATH": "/hostile",
    "BASH_ENV": "/hostile",
    "AWS_SECRET_ACCESS_KEY": "hostile-value",
    "CLOCHE_PROTOCOL_READ_FD": "7",
    "TERM": "hostile",
    "not a name": "x",
}


@pytest.mark.both_users
@pytest.mark.parametrize(
    "inherited", [{}, HOSTILE, dict.fromkeys(["HOME", "TMPDIR"])], ids=["plain", "hostile", "bare"]
)
def test_a_worker_gets_exactly_the_fixed_variables(cloche, profile, inherited):
    variables = worker_variables(cloche, profile, env=inherited)
    worker = PurePath(variables["HOME"]).parent
    folders = {name: f"{worker}/{below}" for name, below in FOLDERS.items()}
    assert variables == {**PLAIN, **folders, "PATH": "/usr/bin:/bin"}


@pytest.mark.both_users
@pytest.mark.parametrize("umask", [0, 0o022, 0o777])
def test_it_starts_in_private_folders_whatever_the_umask(cloche, profile, umask):
    script = '[ "$PWD/home" = "$HOME" ] && find . -printf "%p %y %m %U\\n"'
    listing = cloche.sh(script, profile, "-e", "OUT={worker}/a/b/c", umask=umask).stdout
    folders = {*FOLDERS.values(), "cache/r", "a", "a/b", "a/b/c"}
    expected = {f"{path} d 700 {cloche.user.uid}" for path in [".", *(f"./{name}" for name in folders)]}
    assert set(listing.splitlines()) == expected


@pytest.mark.both_users
@pytest.mark.parametrize(
    "options, modes",
    [([], "0077 600 700"), (["--umask", "022"], "0022 644 700"), (["--umask=0"], "0000 666 700")],
)
def test_the_umask_is_the_launchs_own(cloche, profile, options, modes):
    script = 'umask; : > file; stat -c %a file "$HOME"'
    assert cloche.sh(script, profile, *options, umask=0o777).stdout.split() == modes.split()


def spoil_signals():
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())


@pytest.mark.both_users
@pytest.mark.parametrize("prepare", [None, spoil_signals])
def test_no_signal_is_ignored_or_blocked(cloche, profile, prepare):
    status = cloche.run(profile, "--", "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status", preexec_fn=prepare)
    assert status.stdout.split() == ["SigBlk:", "0" * 16, "SigIgn:", "0" * 16]


@pytest.mark.both_users
def test_leaked_descriptors_do_not_reach_it(cloche, profile):
    script = 'exec 3</etc/passwd 4>leak 9</ 200</dev/null; exec "$@"'
    command = [cloche.path, "run", profile, "--", "sh", "-c", "ls /proc/$$/fd; true"]
    assert cloche.host("bash", "-c", script, "parent", *command).stdout.split() == ["0", "1", "2"]


@pytest.mark.both_users
@pytest.mark.parametrize("closing", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_it_has_its_three_streams_when_the_caller_has_not(cloche, profile, closing):
    script = "ls /proc/$$/fd | cat > seen; cat >> seen; echo out; echo err >&2; exit 3"
    command = [cloche.path, "run", profile, "-C", ".", "--record", "record.json", "--", "sh", "-c", script]
    cloche.host("sh", "-c", f'exec "$@" {closing}', "parent", *command, status=3)
    seen = (cloche.dir / "seen").read_text().split()
    assert seen[:3] == ["0", "1", "2"] and all(word.isdigit() for word in seen)
    assert cloche.record()["outcome"]["exit_code"] == 3


def test_it_runs_from_a_directory_that_is_gone(cloche, profile):
    script = 'mkdir gone; cd gone; rmdir ../gone; exec "$@"'
    assert (
        cloche.host("sh", "-c", script, "parent", cloche.path, "run", profile, "echo", "hi").stdout == "hi\n"
    )


@pytest.mark.parametrize(
    "value",
    [b"", b" spaced ", b"a=b=c", b"two\nlines\n", b"\xff\xfe", b"$HOME `id` \\n", b"x" * 100_000],
    ids=["empty", "spaces", "equals", "lines", "binary", "shell", "long"],
)
def test_public_and_imported_values_arrive_whole(cloche, profile, value):
    assert delivered(cloche, "VALUE", profile, "-e", b"VALUE=" + value) == value
    assert delivered(cloche, "VALUE", profile, "-e", "VALUE", env={"VALUE": os.fsdecode(value)}) == value


def test_arguments_arrive_whole(cloche, profile):
    arguments = ["", "a b", "--profile", "-e", "--", "*", "$HOME", "line\nbreak", os.fsdecode(b"\xff")]
    printed = cloche.run(profile, "printf", "%s\\0", *arguments).stdout
    assert printed.split("\0")[:-1] == arguments


def test_an_unset_import_is_left_out(cloche):
    variables = worker_variables(cloche, "-e", "UNSET", "-e", "EMPTY", env={"EMPTY": ""})
    assert "UNSET" not in variables and variables["EMPTY"] == ""


def test_the_later_value_wins(cloche):
    assert worker_variables(cloche, "-e", "A=1", "-e", "A=2")["A"] == "2"
    assert worker_variables(cloche, "-e", "A=1", "-e", "A", env={"A": "3"})["A"] == "3"


@pytest.mark.parametrize("text", ["x{worker}/a", "{worker}x", "a:{worker}/b", "{secret} ", "{workers}", "{}"])
def test_a_placeholder_elsewhere_is_plain_text(cloche, text):
    assert worker_variables(cloche, "-e", f"VALUE={text}")["VALUE"] == text


def test_the_worker_placeholder_is_its_private_directory(cloche, profile):
    variables = worker_variables(cloche, profile, "-e", "TOP={worker}", "-e", "BELOW={worker}/a b/c")
    assert variables["HOME"] == variables["TOP"] + "/home"
    assert variables["BELOW"] == variables["TOP"] + "/a b/c"


@pytest.mark.parametrize("text", ["{worker}/a", "{worker}/../a", "{secret}", "{workspace}", "{imported}"])
def test_an_imported_value_is_never_a_placeholder(cloche, text):
    assert worker_variables(cloche, "-e", "VALUE", env={"VALUE": text})["VALUE"] == text


def test_a_fixed_name_may_be_given_its_own_value(cloche):
    same = ["-e", "TZ=UTC", "-e", "HOME={worker}/home", "-e", "LANG"]
    assert worker_variables(cloche, *same, env={"LANG": "C.UTF-8"}) == worker_variables(cloche)


def test_an_override_replaces_one_fixed_setting(cloche):
    assert worker_variables(cloche, "--override", "TZ=CET") == {**worker_variables(cloche), "TZ": "CET"}


def test_text_is_utf8(cloche, profile):
    result = cloche.run(profile, "wc", "-m", input="caf\u00e9")
    assert (result.stdout, result.stderr) == ("4\n", "")


@pytest.mark.parametrize(
    "options, characters",
    [
        (["-e", "LC_ALL=C"], 5),
        (["-e", "LANG=C"], 5),
        (["-e", "LANG=C", "-e", "LANG=C.UTF-8"], 4),
        (["-e", "LANG=C", "-e", "LC_ALL=C.UTF-8"], 4),
        (["-e", "LC_CTYPE=C"], 5),
        (["--override", "LANG=POSIX"], 5),
        (["--override", "LC_CTYPE=POSIX"], 5),
        (["--override", "LC_TIME=POSIX"], 4),
    ],
)
def test_a_chosen_locale_takes_effect(cloche, options, characters):
    assert cloche.run(*options, "wc", "-m", input="caf\u00e9").stdout == f"{characters}\n"


def test_another_locale_needs_an_override(cloche):
    assert "--override LANG" in cloche.refused("run", "-e", "LANG=C", "-e", "LANG=de_DE.UTF-8", "true")
    assert "keep one" in cloche.refused("run", "-e", "LANG=C", "--override", "LANG=de_DE.UTF-8", "true")


def test_an_overridden_folder_is_created(cloche, profile):
    printed = cloche.sh('stat -c "%a %n" "$HOME"', profile, "--override", "HOME={worker}/other/home").stdout
    assert printed.startswith("700 ") and printed.endswith("/other/home\n")


def test_path_is_only_a_default(cloche, profile):
    assert worker_variables(cloche, profile, "-e", "PATH=/nowhere")["PATH"] == "/nowhere"


@pytest.mark.both_users
def test_a_bare_program_comes_from_the_callers_path_and_leads_the_workers(cloche, profile):
    program = cloche.write("tools/greet", '#!/bin/sh\necho "$0 $PATH"\n', 0o755)
    printed = cloche.run(profile, "greet", env={"PATH": f"/nowhere:{program.parent}:/usr/bin"}).stdout
    assert printed == f"{program} {program.parent}:/usr/bin:/bin\n"


def test_the_lookup_passes_over_what_cannot_run(cloche):
    cloche.mkdir("first/greet")
    cloche.write("second/greet", "#!/bin/sh\necho second\n")
    cloche.write("third/greet", "#!/bin/sh\necho third\n", 0o755)
    path = ":".join(str(cloche.dir / name) for name in ["first", "second", "third"])
    assert cloche.run("greet", env={"PATH": path}).stdout == "third\n"


@pytest.mark.both_users
def test_a_virtual_environments_python_stays_a_link(cloche, profile):
    cloche.host("python3", "-m", "venv", "--without-pip", "venv")
    path = f"{cloche.dir}/venv/bin:/usr/bin"
    printed = cloche.run(profile, "python", "-c", "import sys; print(sys.prefix)", env={"PATH": path}).stdout
    assert printed == f"{cloche.dir}/venv\n"
