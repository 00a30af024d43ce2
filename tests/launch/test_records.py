"""--record. `cloche.record()` checks each one against its schema."""

import json
import stat

import pytest
from support.launches import HIDDEN, TOKEN, worker_variables

RECORD = "--record=record.json"


@pytest.mark.both_users
def test_it_holds_the_plan_and_what_the_worker_really_got(cloche, profile):
    options = [
        profile,
        "--secret=S",
        "--secret-as-file=F=env:S",
        "-e",
        "I",
        "-e",
        "OUT={worker}/out",
        "--umask=27",
    ]
    hidden = {"env": {"S": TOKEN, "I": "imported"}}
    seen = worker_variables(cloche, RECORD, *options, **hidden)
    record = cloche.record()
    assert record["worker_environment"]["environment_variables"].pop("F") in ("{secret_file}", seen.pop("F"))
    assert record["worker_environment"] == {
        "version": 1,
        "working_directory": seen["HOME"].removesuffix("/home"),
        "umask": "0027",
        "environment_variables": {**seen, "S": "{secret}", "I": "{imported}"},
    }
    plan = cloche.plan(*options, "env", "-0", **hidden)
    assert plan == {"identity": record["identity"], "launch": record["launch"]}


def test_the_working_directory_is_the_workspace(cloche, profile):
    cloche.run(profile, RECORD, "-C", ".", "true")
    assert cloche.record()["worker_environment"]["working_directory"] == str(cloche.dir)


def test_it_counts_each_stream(cloche):
    cloche.sh('echo "$S and $S"; printf abc >&2', RECORD, "--secret=S", env={"S": TOKEN})
    record = cloche.record()
    sizes = {"total_bytes": 2 * len(TOKEN) + 6, "retained_bytes": 2 * len(HIDDEN) + 6}
    assert record["stdout"] == {**sizes, "truncated": False, "redactions": 2}
    assert record["stderr"] == {"total_bytes": 3, "retained_bytes": 3, "truncated": False, "redactions": 0}


@pytest.mark.both_users
def test_usage_covers_the_workers_children(cloche, profile):
    work = "import time\nheap = b'x' * 2**26\nwhile time.process_time() < 0.2: pass"
    cloche.run(profile, RECORD, "sh", "-c", 'python3 -c "$0"; true', work)
    usage = cloche.record()["usage"]
    assert usage["max_rss_bytes"] >= 2**26
    assert min(usage["wall_ns"], usage["user_ns"] + usage["system_ns"]) >= 190_000_000


@pytest.mark.parametrize(
    "option, isolated",
    [("--profile=governed", True), ("--network=host", False), ("--profile=trusted", False)],
)
def test_controls_claim_only_what_held(cloche, option, isolated):
    cloche.run(RECORD, option, "true")
    assert ({"name": "network", "mechanism": "namespace"} in cloche.record()["controls"]) == isolated


@pytest.mark.both_users
@pytest.mark.parametrize("umask", [0, 0o777])
def test_it_replaces_the_old_one_in_one_step_with_mode_0600(cloche, umask):
    path = cloche.write("record.json", "old")
    with path.open() as old:
        running = cloche.start("run", RECORD, "sh", "-c", "echo ready; read go", umask=umask)
        running.expect("ready")
        assert path.read_text() == "old"
        running.wait(input="go\n")
        assert old.read() == "old"
    assert cloche.record()["outcome"]["reason"] == "exited"
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_uid) == (0o600, cloche.user.uid)
    assert list(cloche.dir.iterdir()) == [path]


def test_a_link_that_the_worker_plants_in_its_place_is_not_followed(cloche):
    victim = cloche.write("victim", "kept")
    cloche.mkdir("project/out")
    cloche.run("-C", "project", "--record=project/record.json", "ln", "-s", victim, "record.json")
    assert victim.read_text() == "kept"
    assert cloche.record("project/record.json")["outcome"]["exit_code"] == 0


def test_a_link_that_the_worker_plants_in_place_of_its_folder_is_not_followed(cloche):
    victim = cloche.write("elsewhere/record.json", "kept")
    cloche.mkdir("project/out")
    script = f"mv out moved && ln -s {victim.parent} out"
    cloche.sh(script, "-C", "project", "--record=project/out/record.json", status=None)
    assert victim.read_text() == "kept"


@pytest.mark.parametrize("program", ["./orphan", "no-such-program"])
def test_it_is_written_after_a_failed_start(cloche, profile, program):
    cloche.write("orphan", "#!/no/such/interpreter\n", 0o755)
    cloche.run(profile, RECORD, program, status=127)
    outcome = cloche.record()["outcome"]
    assert (outcome["reason"], outcome["exit_code"]) == ("launch_failed", None)


@pytest.mark.parametrize("path", ["missing/record.json", "folder"])
def test_a_record_that_cannot_be_written_is_refused_before_the_work(cloche, path):
    cloche.mkdir("folder")
    assert path.split("/")[0] in cloche.refused("run", "--record", path, "echo", "ran")


def test_the_users_strings_are_redacted_in_it(cloche):
    secrets = {"PIN": "q7x1z", "DB_PASSWORD": 'im"ported\\pw'}
    options = ["--secret=PIN", "-e", "DB_PASSWORD", "-e", "NOTE=is q7x1z", "-C", cloche.mkdir("at-q7x1z")]
    cloche.run(RECORD, *options, "true", "pin=q7x1z", secrets["DB_PASSWORD"], env=secrets)
    text = json.dumps(cloche.record())
    assert "q7x1z" not in text and "ported\\" not in text
    assert f"pin={HIDDEN}" in text


@pytest.mark.parametrize("secret", ["1", "e", "exited", "version", "0077", "/", '"'])
def test_a_short_secret_does_not_break_its_structure(cloche, secret):
    cloche.run(RECORD, "--secret=S", "true", env={"S": secret})
    record = cloche.record()
    assert record["outcome"]["reason"] == "exited"
    assert record["identity"] == cloche.plan("--secret=S", "true")["identity"]


def test_bytes_that_are_not_utf8_leave_it_valid(cloche):
    workspace = cloche.mkdir("caf\udce9")
    cloche.run(RECORD, "-C", workspace, "-e", b"A=\xff", "true", b"\xfe")
    assert cloche.record()["outcome"]["exit_code"] == 0
