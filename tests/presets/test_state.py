"""--state and --seed."""

import json
import os
import re
import stat

import pytest
from support.standins import SECRET

KEPT = "HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"
NEW = "XDG_RUNTIME_DIR", "TMPDIR"
COUNT = 'echo >>"$HOME/count"; wc -l <"$HOME/count"'


@pytest.fixture
def state(cloche):
    return cloche.home / ".cache/agent"


@pytest.mark.both_users
def test_the_home_and_the_xdg_folders_outlast_a_launch(cloche, state, profile):
    cloche.sh(
        ";".join(f'echo {name} >"${name}/note"' for name in KEPT + NEW),
        profile,
        "--state",
        state,
        umask=0o777,
    )
    script = ";".join(f'cat "${name}/note"' for name in KEPT + NEW) + '; test -d "$PIP_CACHE_DIR"'
    assert cloche.sh(script, profile, "--state", state).stdout.split() == list(KEPT)
    assert (state / "home/note").read_text() == "HOME\n"
    assert (stat.S_IMODE(state.stat().st_mode), state.stat().st_uid) == (0o700, cloche.user.uid)


@pytest.mark.as_root
def test_root_makes_it_for_the_user_that_it_picks(cloche):
    for count in "12":
        assert cloche.sh(COUNT, "--state", "kept", "--user", "4711").stdout == f"{count}\n"
    assert (cloche.dir / "kept/home/count").stat().st_uid == 4711


def test_without_mounts_it_is_used_where_it_lies(cloche, state):
    options = "--backend=landlock", "--state", state, "--seed={worker}/home/.tool/count=\n"
    script = 'echo >>~/.tool/count; wc -l <~/.tool/count; echo "$HOME"; touch ~/../other || echo closed'
    for count in "23":
        assert cloche.sh(script, *options).stdout == f"{count}\n{state}/home\nclosed\n"


def test_a_stage_holds_nothing_of_it(cloche):
    for count in "12":
        script = f"ls -A kept 2>/dev/null; echo >changed; {COUNT}"
        assert cloche.sh(script, "-C", ".", "--stage=trial", "--state=kept").stdout == f"{count}\n"
    assert (cloche.dir / "kept/home/count").read_text() == "\n\n"
    changes = cloche("stage", "diff", "trial").stdout
    assert "changed" in changes and "kept" not in changes


def test_a_plan_and_a_refused_launch_make_nothing(cloche, state):
    before = cloche.plan("--state", state, "true")
    cloche.refused("run", "--state", state, "--read", "missing", "true")
    assert list(cloche.home.iterdir()) == []
    cloche.run("--state", state, "--record", "record.json", "true")
    assert before["launch"]["state"] == str(state)
    assert cloche.record()["identity"] == before["identity"] != cloche.plan("true")["identity"]


def test_a_secret_file_is_not_kept(cloche, state):
    cloche.sh('test -s "$KEY"', "--state", state, "--secret-as-file", "KEY", env={"KEY": SECRET})
    cloche.host("grep", "-r", SECRET, state, status=1)


def test_in_the_workspace_it_is_only_a_home(cloche):
    cloche.host("git", "init", "-q")
    options = "-C", ".", "--state", "deep/kept"
    script = """set -e; cd; echo //r/:_authToken=abcdef123456 >.npmrc; echo A=1 >.env
        git init -q; git init -q r; mkfifo pipe"""
    cloche.sh(script, *options)
    script = """ls -A deep/kept; mv deep/kept other || mv deep other || echo pinned
        cd; cat .npmrc .env; test -p pipe && rm -r .git r"""
    assert cloche.sh(script, *options).stdout == "pinned\n//r/:_authToken=abcdef123456\nA=1\n"
    assert cloche.host("git", "status", "--porcelain").stdout == ""


def test_in_a_home_that_is_the_workspace_it_works_below_the_masks(cloche, state):
    for count in "12":
        script = f"ls -A {state} 2>/dev/null; {COUNT}"
        assert cloche.sh(script, "-C", cloche.home, "--state", state).stdout == f"{count}\n"


@pytest.mark.parametrize(
    "path, cause",
    [
        ("/", "holds your home"),
        ("../home", "holds your home"),
        (".", "holds the workspace"),
        ("../home/.local", "holds Cloche's own data"),
        ("../home/.local/share/cloche/images", "lies in Cloche's own data"),
        ("../home/.config", "holds your presets"),
        ("../home/missing/..", "follows a folder that is missing"),
        ("file", "it is no folder"),
        ("file/below", "Not a directory"),
        ("/usr/share", "belongs to another user"),
    ],
)
def test_a_folder_that_is_not_its_own_is_refused(cloche, path, cause):
    cloche.write("file")
    assert cause in cloche.refused("run", "-C", ".", "--state", path, "true")


def test_the_restricted_profile_keeps_nothing(cloche):
    assert "does not allow --state" in cloche.refused("run", "--profile=restricted", "--state=kept", "true")


@pytest.mark.parametrize("link", ["kept", "kept/home"])
@pytest.mark.parametrize("target", ["../home/.ssh", "../home/missing", ".git"])
def test_a_planted_link_leads_it_nowhere(cloche, link, target):
    cloche.mkdir(cloche.home / ".ssh")
    cloche.host("git", "init", "-q")
    cloche.mkdir(os.path.dirname(link))
    cloche.host("ln", "-s", os.path.normpath(cloche.dir / target), link)
    assert re.search("a link|no folder", cloche.refused("run", "-C", ".", "--state", "kept", "true"))
    assert not (cloche.dir / target / "cache").exists()


def test_a_link_in_it_leads_no_grant_out(cloche, state):
    cloche.write(cloche.home / "private", "A=1\n")
    cloche.sh(f"ln -s {cloche.home}/private ~/link", "--state", state)
    for option in "--read", "--env-file":
        assert "is a link" in cloche.refused("run", "--state", state, option, state / "home/link", "true")


@pytest.mark.parametrize("mischief", ["ln -s $PWD/bait {}", "ln -s missing {}", "touch {}", "mkdir -m 0 {}"])
def test_what_a_worker_leaves_neither_steers_nor_stops_the_next_launch(cloche, state, profile, mischief):
    bait = cloche.mkdir("bait")
    places = '"$XDG_CACHE_HOME/r"', "~/.tool", "~/.toolrc"
    script = ";".join(f"rm -rf {place}; {mischief.format(place)}" for place in places)
    cloche.sh(f"{script}; chmod 0 ~", "-C", ".", "--state", state)
    seeds = "--seed={worker}/home/.tool/deep/config=1", "--seed={worker}/home/.toolrc=1"
    cloche.sh("touch ~/new", "-C", ".", profile, "--state", state, *seeds)
    assert list(bait.iterdir()) == []


def test_a_volume_gets_its_mount_point_but_not_through_a_link(cloche, state):
    cloche.write("settings", "mine\n")
    options = "--state", state, "-v", "settings:{worker}/home/.tool/settings:ro", "--tmpfs={worker}/cache/big"
    assert cloche.sh("cat ~/.tool/settings", *options).stdout == "mine\n"
    cloche.sh(f"rm -r ~/.tool; ln -s {cloche.mkdir('bait')} ~/.tool", "--state", state)
    assert "a link lies on the way" in cloche.refused("run", *options, "true")
    assert list((cloche.dir / "bait").iterdir()) == []


def test_a_seed_is_only_the_first_version(cloche, state, profile):
    seed = {"{worker}/home/.a/b": ["x", "y"], "{worker}/config/c": {"d": [1]}, "{worker}/tmp/e": "early"}
    launch = cloche.write("launch.json", json.dumps({"seed": seed, "state": "~/.cache/agent"}))
    options = profile, "--spec", launch, "--seed", "{worker}/tmp/e=a=b"
    script = 'cat ~/.a/b "$XDG_CONFIG_HOME/c" "$TMPDIR/e"; echo changed | tee ~/.a/b >"$TMPDIR/e"'
    rest = '{\n  "d": [\n    1\n  ]\n}\na=b'
    assert cloche.sh(script, *options).stdout == "x\ny\n" + rest
    assert cloche.sh(script, *options).stdout == "changed\n" + rest


def test_a_seed_is_public(cloche):
    assert cloche.plan("--seed={worker}/a=1", "true")["launch"]["seed"] == ["{worker}/a=1"]
    message = cloche.refused(
        "run", f"--seed={{worker}}/a={SECRET}", "--secret=KEY", "true", env={"KEY": SECRET}
    )
    assert "stands in a seed" in message and SECRET not in message


@pytest.mark.parametrize("seed", ["/etc/a=1", "{worker}=1", "{worker}/../a=1", "{worker}/a/=1", "{worker}/a"])
def test_a_seed_stays_in_the_private_directory(cloche, seed):
    assert "expected {worker}/PATH=TEXT" in cloche.refused("run", "--seed", seed, "true")


def test_a_batch_s_jobs_share_it_and_each_gets_its_own_seed(cloche, state):
    script = f'cat "$TMPDIR/seed"; {COUNT}'
    jobs = [
        {"name": n, "program": "sh", "args": ["-c", script], "seed": {"{worker}/tmp/seed": n}} for n in "abc"
    ]
    cloche.write("jobs.jsonl", "\n".join(map(json.dumps, jobs)))
    cloche("batch", "jobs.jsonl", "--out=out", "-j1", "--state", state)
    assert [(cloche.dir / f"out/logs/{name}.out").read_text() for name in "abc"] == ["a1\n", "b2\n", "c3\n"]


def test_a_started_sandbox_takes_all_three_options(cloche, state):
    cloche.env["XDG_RUNTIME_DIR"] = str(cloche.mkdir("run", 0o700))
    for count in "12":
        cloche("start", "box", "--preset=dev", "--state", state, env={"TZ": "Asia/Tokyo"})
        try:
            result = cloche("exec", "box", "-e", "A=1", "sh", "-c", f"echo $TZ; umask; {COUNT}", umask=0o027)
        finally:
            cloche("stop", "box")
        assert result.stdout == f"Asia/Tokyo\n0022\n{count}\n"


def test_a_tilde_that_the_shell_left_means_the_home(cloche, state):
    cloche.sh("touch ~/note", "--state=~/.cache/agent")
    assert (state / "home/note").exists() and not (cloche.dir / "~").exists()
