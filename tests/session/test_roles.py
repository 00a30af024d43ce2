"""`cloche dataset` and `cloche attempt`."""

import itertools
import json
import os
import shutil
import signal

import pytest

from support.processes import descendants, is_running, wait_until
from support.protocol import launch_file, plain_role, protocol_role, worker
from support.schemas import validate

PROFILES = ["governed", "strict", "restricted", "trusted"]
SECRET = "correct-horse-battery"
DECLARED = {"TOKEN": "{secret}"}
DATASET = "dataset", "--materializer=materializer.json", "--out=set"
ATTEMPT = "attempt", "--implementation=worker.json", "--evaluator=judge.json", "--dataset=set", "--out=out"


def receipt(cloche):
    return validate("receipt", json.loads((cloche.dir / "set/receipt.json").read_text()))


def record(cloche, folder="out"):
    return validate("attempt", json.loads((cloche.dir / folder / "attempt.json").read_text()))


def folders(cloche):
    return sorted(path.name for path in cloche.dir.iterdir() if path.is_dir())


def text_below(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).decode()


def implementation(cloche, script, **settings):
    """In `script`, $1 is the dataset and $2 the result."""
    plain_role(cloche, "worker", script, "{dataset}", "{result}", **settings)


def evaluator(cloche, script, **settings):
    plain_role(cloche, "judge", script, "{dataset}", "{result}", **settings)


@pytest.fixture
def ready(cloche):
    """With a dataset, and two roles that succeed."""
    plain_role(cloche, "materializer", 'echo 42 >"$1/input"', "{dataset}")
    cloche(*DATASET)
    implementation(cloche, 'cp "$1/input" "$2/output"')
    evaluator(cloche, "echo {}")
    return cloche


@pytest.mark.both_users
@pytest.mark.parametrize("profile", PROFILES)
def test_all_roles_in_each_profile(cloche, profile):
    def role(name, secret, **handlers):
        greeting = "print(request['role'], *(n for n in 'ABCD' if n in os.environ), os.environ[%r])" % secret
        program = worker(hello=f"{greeting}; reply(protocol=1)", **handlers)
        protocol_role(cloche, name, program, profile=profile, env={secret: "{secret}"})

    role(
        "materializer",
        "A",
        materialize="Path(request['output_dir'], 'in').write_text(str(request['parameters']['n'])); reply()",
    )
    plain_role(cloche, "checker", 'cat "$1/in"; echo " $A$B$C$D"', profile=profile, env={"B": "{secret}"})
    role(
        "worker",
        "C",
        execute="""
        number = int(Path(seen[1]["dataset_dir"], "in").read_text()) * seen[1]["parameters"]["factor"]
        Path(request["result_dir"], "out").write_text(str(number))
        reply()""",
    )
    role(
        "judge",
        "D",
        evaluate="""
        value = float(Path(request["result_dir"], "out").read_text())
        reply(metrics={"value": value, "key": os.environ["D"], "tenth": 0.1})""",
    )
    values = {name: f"{SECRET}-{name}" for name in "ABCD"}

    made = cloche(
        *DATASET, "--checker=checker.json", '--params={"n": 6}', "--secret=A", "--secret=B", env=values
    )
    assert sorted(made.stderr.splitlines()) == ["6 [REDACTED]", "materializer A [REDACTED]"]
    proof = receipt(cloche)
    assert proof["parameters"] == {"n": 6}
    assert proof["data_sha256"] == cloche.plan("--input=set/data", "true")["launch"]["input"][0]["sha256"]
    assert proof["materializer_environment"]["environment_variables"]["A"] == "{secret}"
    assert "A" not in proof["checker_environment"]["environment_variables"]

    cloche(*ATTEMPT, '--params={"factor": 7}', "--secret=C", "--secret=D", env=values)
    attempt = record(cloche)
    assert attempt["metrics"] == {"value": 42, "key": "[REDACTED]", "tenth": 0.1}
    assert attempt["dataset"]["data_sha256"] == proof["data_sha256"]
    assert list(attempt["phase_times_ns"]) == [
        "start",
        "prepare",
        "execute",
        "shutdown",
        "inspect",
        "evaluate",
    ]
    assert attempt["implementation"]["launch"]["profile"] == profile
    assert (cloche.dir / "out/logs/implementation.stdout").read_text() == "implementation C [REDACTED]\n"
    assert (cloche.dir / "out/logs/evaluator.stdout").read_text() == "evaluator D [REDACTED]\n"

    assert folders(cloche) == ["out", "set"] and list(cloche.tmp.iterdir()) == []
    assert sorted(os.listdir(cloche.dir / "out")) == ["attempt.json", "logs", "result"]
    published = text_below(cloche.dir / "set") + text_below(cloche.dir / "out")
    assert SECRET not in published and "unfinished" not in published and '"tenth": 0.1\n' in published


def test_identity_depends_on_neither_folders_nor_the_other_role(ready):
    ready(*ATTEMPT)
    ready.host("cp", "-r", "set", "copy")
    evaluator(ready, "echo { }", input=[str(ready.write("key"))])
    ready(*ATTEMPT, "--dataset=copy", "--out=again/")
    first, second = record(ready), record(ready, "again")
    assert first["implementation"]["identity"] == second["implementation"]["identity"]
    assert first["implementation"]["launch"]["args"][-2:] == ["{dataset}", "{result}"]
    assert first["result_sha256"] == second["result_sha256"]
    assert receipt(ready)["checker_environment"] is None


def test_plain_worker_gets_the_parameters(ready):
    implementation(ready, 'echo "$CLOCHE_PARAMETERS" >"$2/output"')
    evaluator(ready, 'cat "$2/output"')
    ready(*ATTEMPT, '--params={"rate": 0.1}')
    assert record(ready)["metrics"] == {"rate": 0.1}


def test_any_umask_and_a_short_secret(ready):
    protocol_role(ready, "judge", worker(evaluate="reply(metrics={'x': 1, 'e': 2})"), env=DECLARED)
    ready(*ATTEMPT, '--params={"e": 0}', "--secret=TOKEN", env={"TOKEN": "e"}, umask=0o777)
    attempt = record(ready)
    assert (attempt["metrics"], attempt["parameters"]) == ({"x": 1, "[REDACTED]": 2}, {"[REDACTED]": 0})


@pytest.mark.parametrize("layout", ["shared workspace", "folder below", "volume"])
def test_implementation_sees_nothing_of_the_evaluator(ready, layout):
    folder = "judging/" if layout == "folder below" else ""
    ready.write(f"{folder}score.sh", "test -s answers.txt -a -s table && echo {} # PRIVATE")
    for name in "answers.txt", "table", "reference/a", "helper.py" if folder else "table":
        ready.write(folder + name, "PRIVATE")
    ready.write(".git/objects/copy", "PRIVATE")
    ready.write("mine.txt", "MINE")
    judge = launch_file(
        ready,
        f"{folder}judge",
        **{"program": "sh", "args": ["score.sh", "--table=table"], "protocol": "none", "workspace": "."},
        **{"input": ["answers.txt"], "read": ["reference"], "env": {"NOTE": "PRIVATE"}},
    )
    view = {"volume": [".:/mnt/all"], "workdir": "/mnt/all"} if layout == "volume" else {"workspace": "."}
    script = """grep -rhoE 'PRIVAT[E]|MIN[E]|data_sha25[6]' .; ls -A "$2/.."
        for path in "$1/new" set/data/new set/receipt.json; do touch "$path" && echo "$path"; done
        mv set moved && echo moved; true"""
    implementation(ready, script, **view)
    ready(*ATTEMPT[:2], *ATTEMPT[3:], "--evaluator", judge)
    assert (ready.dir / "out/logs/implementation.stdout").read_text() == "MINE\nresult\n"


@pytest.mark.parametrize(
    "name, command",
    [
        ("bin/score", {"program": "score"}),
        ("judging/score.py", {"program": "python3", "args": ["-m", "judging.score"]}),
    ],
)
def test_evaluator_that_is_named_without_its_path(ready, name, command):
    ready.write(name, "#!/usr/bin/python3\nprint({})", 0o755)
    launch_file(ready, "judge", **command, workspace=".", protocol="none")
    implementation(ready, f"! test -s {name}", workspace=".")
    ready(*ATTEMPT, env={"PATH": f"{ready.dir}/bin:/usr/bin"})


@pytest.mark.parametrize(
    "command", [{"program": "runner", "args": ["true"]}, {"program": "sh", "args": ["-c", "runner true"]}]
)
def test_interpreter_that_both_roles_run(ready, command):
    ready.write("bin/runner", '#!/bin/sh\nexec "$@"', 0o755)
    launch_file(ready, "judge", program="bin/runner", args=["echo", "{}"], protocol="none")
    tools = ["runner"] if command["program"] == "sh" else []
    launch_file(ready, "worker", **command, tool=tools, workspace=".", protocol="none")
    ready(*ATTEMPT, env={"PATH": f"{ready.dir}/bin:/usr/bin"})


def test_shared_file_may_also_be_an_argument(ready):
    common = str(ready.write("common", "{}"))
    launch_file(ready, "judge", program="cat", args=[common], read=[common], protocol="none")
    implementation(ready, f"test -s {common}", read=[common])
    ready(*ATTEMPT)


@pytest.mark.parametrize(
    "named, script", [("set/data", 'test -s "$1/input"'), ("set/data/input", '! test -s "$1/input"')]
)
def test_evaluator_that_names_the_data(ready, named, script):
    evaluator(ready, "echo {}", read=[named])
    implementation(ready, script)
    ready(*ATTEMPT)


@pytest.mark.parametrize("profile", ["governed", "restricted"])
@pytest.mark.parametrize(
    "arguments, judge, own",
    [
        (["{dataset}/input"], {}, {}),
        ([], {"input": ["{dataset}/input"]}, {}),
        ([], {"volume": ["{dataset}/input:/truth:ro"]}, {}),
        ([], {"stdin": "{dataset}/input"}, {}),
        (["input"], {"workdir": "{dataset}"}, {}),
        ([], {}, {"mask": ["{dataset}/input"]}),
        ([], {}, {"mask": ["{dataset}/in*"]}),
    ],
)
def test_a_placeholder_names_what_to_hide(ready, arguments, judge, own, profile):
    plain_role(ready, "judge", 'grep -q 42 "$1/input" && echo {}', "{dataset}", *arguments, **judge)
    implementation(ready, '! grep -q 42 "$1/input"', profile=profile, **own)
    ready(*ATTEMPT)
    assert "cloche-unfinished" not in json.dumps(record(ready)["implementation"]["launch"])


@pytest.mark.parametrize(
    "judge, own, seen",
    [
        ({"workdir": "{dataset}/truth"}, {}, ""),
        ({"workdir": "{dataset}/truth"}, {"workdir": "{dataset}"}, ""),
        ({"workdir": "{dataset}/truth"}, {"workdir": "{dataset}/truth"}, "42"),
        ({"workdir": "{dataset}"}, {}, "42"),
        ({"stdin": "{dataset}/truth/key"}, {"stdin": "{dataset}/truth/key"}, "42"),
    ],
)
def test_what_the_evaluator_starts_with_is_hidden_unless_shared(cloche, judge, own, seen):
    plain_role(cloche, "materializer", 'cd "$1"; mkdir truth; echo 42 >truth/key; echo 1 >input', "{dataset}")
    cloche(*DATASET)
    implementation(cloche, f'test -s "$1/input" && test "$(cat "$1/truth/key")" = "{seen}"', **own)
    evaluator(cloche, 'grep -q 42 "$1/truth/key" && echo {}', **judge)
    cloche(*ATTEMPT)


def test_standard_input_takes_nothing_of_the_evaluators(ready):
    implementation(ready, "true", stdin="{dataset}/input")
    evaluator(ready, "echo {}", input=["{dataset}/input"])
    assert "which is the evaluator's" in ready.refused(*ATTEMPT)


@pytest.mark.parametrize("mask", ["./{dataset}/input", "{dataset}input", "**/{dataset}/*", "{result}*"])
def test_a_misplaced_placeholder_is_refused(ready, mask):
    implementation(ready, "true", mask=[mask])
    assert "must be the whole first part of a path" in ready.refused(*ATTEMPT)


def test_a_folder_may_have_a_placeholders_name(ready):
    ready.write("{dataset}/template", "text")
    implementation(
        ready,
        "test -e ./?dataset?/template && ! test -s ./?dataset?/template",
        workspace=".",
        mask=["./{dataset}/template"],
    )
    ready(*ATTEMPT)


def test_placeholders_in_other_paths(ready):
    shared = ["{dataset}/input"]
    implementation(ready, 'cp "$1/input" output', workdir="{result}", input=shared)
    evaluator(ready, "grep -q 42 output && echo {}", workspace="{result}", profile="strict", input=shared)
    ready(*ATTEMPT)
    launch = record(ready)["implementation"]["launch"]
    assert (launch["workdir"], launch["input"][0]["path"]) == ("{result}", "{dataset}/input")


def test_env_file_with_a_secret_is_kept_from_the_other_role(ready):
    ready.write("values.env", f"API_TOKEN={SECRET}")
    implementation(ready, 'test -n "$API_TOKEN"', env_file=["values.env"])
    evaluator(ready, "! test -s values.env && echo {}", workspace=".")
    ready(*ATTEMPT)


def test_secret_in_the_parameters_is_found_behind_escapes(ready):
    secret = 'pass"word\\1'
    implementation(ready, "true", env=DECLARED)
    options = "--secret=TOKEN", "--params", json.dumps({"a": [secret]})
    assert "stands in --params" in ready.refused(*ATTEMPT, *options, env={"TOKEN": secret})


@pytest.mark.parametrize("plain", [False, True])
def test_large_integers_keep_their_digits(ready, plain):
    fitting, large = [2**63 - 1, -(2**63), 1e30, 1], [2**63, -(2**63) - 1, 10**30]
    metrics = {"values": fitting + large}
    protocol_role(ready, "worker", worker(execute="reply(checksum=2**64 - 1)"))
    protocol_role(ready, "judge", worker(evaluate=f"reply(metrics={metrics})"))
    if plain:
        evaluator(ready, f"echo '{json.dumps(metrics)}'")
    ready(*ATTEMPT)
    assert repr(record(ready)["metrics"]["values"]) == repr([*fitting, *map(str, large)])


@pytest.mark.parametrize("secret, score", [("0", 0.5), ("7654321", "[REDACTED]")])
def test_printed_metrics_are_redacted_as_json(ready, secret, score):
    evaluator(ready, """printf '{"score": %s.5, "note": "%s"}' $TOKEN $TOKEN""", env=DECLARED, log_limit=4)
    ready(*ATTEMPT, "--secret=TOKEN", env={"TOKEN": secret})
    assert record(ready)["metrics"] == {"score": score, "note": "[REDACTED]"}


@pytest.mark.as_root
@pytest.mark.parametrize("profile", ["governed", "trusted"])
def test_roles_as_another_user(cloche, profile):
    settings = {"user": "4321", "profile": profile}
    plain_role(cloche, "materializer", 'echo {} >"$1/input"', "{dataset}", **settings)
    implementation(cloche, 'cp "$1/input" "$2/output"', **settings)
    evaluator(cloche, 'cat "$2/output"', **settings)
    cloche(*DATASET)
    cloche(*ATTEMPT)
    assert (cloche.dir / "out/result/output").stat().st_uid == 4321


def test_only_the_same_key_shares_a_file(ready):
    common = [str(ready.write("common", "{}"))]
    evaluator(ready, "cat common", workspace=".", input=common)
    implementation(ready, "test -s common", workspace=".", read=common)
    assert "common, which is the evaluator's" in ready.refused(*ATTEMPT)
    implementation(ready, "test -s common", workspace=".", input=common)
    ready(*ATTEMPT)


def test_implementation_may_live_in_the_dataset_folder(ready):
    ready.write("set/run.sh", "! test -s receipt.json && ! touch data/new")
    launch_file(ready, "worker", program="sh", args=["run.sh"], workspace="set", protocol="none")
    ready(*ATTEMPT)


def test_one_script_may_serve_both_roles(ready):
    ready.write("both.py", worker(evaluate="reply(metrics={'role': seen[0]['role']})"))
    for name in "worker", "judge":
        launch_file(ready, name, program="python3", args=["both.py"], workspace=".")
    ready(*ATTEMPT)
    assert record(ready)["metrics"] == {"role": "evaluator"}


@pytest.mark.parametrize(
    "handlers, phase, status, cause",
    [
        ({"hello": "exit(3)"}, "start", 3, 'status 3; a plain program needs "protocol": "none"'),
        (
            {"prepare": "reply(ok=False, error={'code': 'big', 'message': 'no room'})"},
            "prepare",
            125,
            "no room",
        ),
        ({"execute": "raise OSError"}, "execute", 1, "status 1"),
        ({"execute": "send('?\\n')"}, "execute", 125, "broke the protocol"),
        ({"shutdown": "reply(); exit(4)"}, "shutdown", 4, "status 4"),
        ({"execute": "os.mkfifo(request['result_dir'] + '/p'); reply()"}, "inspect", 125, "out/result/p"),
    ],
)
def test_failed_attempt_keeps_its_logs(ready, handlers, phase, status, cause):
    protocol_role(ready, "worker", "print('started', flush=True)" + worker(**handlers))
    result = ready(*ATTEMPT, status=status)
    attempt = record(ready)
    assert f"phase {phase}" in result.stderr and cause in result.stderr
    assert attempt["failure"]["phase"] == phase and cause in attempt["failure"]["message"]
    assert (attempt["status"], attempt["metrics"], attempt["evaluator"]) == ("failed", None, None)
    assert (ready.dir / "out/logs/implementation.stdout").read_text() == "started\n"
    assert list((ready.dir / "out/result").iterdir()) == []


def test_timeout(ready):
    implementation(ready, "sleep 300", timeout="50ms")
    ready(*ATTEMPT, status=124)
    assert record(ready)["implementation"]["outcome"]["reason"] == "timeout"


@pytest.mark.parametrize(
    "script, status, cause",
    [
        ("echo {}; exit 2", 2, "status 2"),
        ("echo done", 125, "metrics alone"),
        ("echo 1", 125, "JSON object"),
        ("yes | head -c 2000000", 125, "limit of 1 MiB"),
    ],
)
def test_failed_evaluation_keeps_the_result(ready, script, status, cause):
    evaluator(ready, script)
    assert cause in ready(*ATTEMPT, status=status).stderr
    assert record(ready)["failure"]["phase"] == "evaluate"
    assert (ready.dir / "out/result/output").read_text() == "42\n"


BAD_OUTPUT = [
    ('mkdir a; echo "x$TOKEN" >a/b', "/a/b holds a secret"),
    ('(head -c 65530 /dev/zero; printf %s "$TOKEN") >big', "/big holds a secret"),
    ('echo "$TOKEN" | base64 >coded', "/coded holds a secret"),
    ('touch "$TOKEN"', "/[REDACTED] has a secret in its name"),
    ("ln -s /etc/passwd link", "/link is a link that leads out"),
    ("ln -s . here; ln -s here/../logs link", "/link is a link that leads out"),
    ("ln -s nowhere link", "/link is a link that leads out"),
    ("mkfifo pipe", "/pipe: it is a pipe"),
    ("echo >locked; chmod 0 locked", "/locked cannot be read"),
]


@pytest.mark.parametrize("script, cause", BAD_OUTPUT)
def test_bad_result(ready, script, cause):
    implementation(ready, f'cd "$2"; {script}', env=DECLARED)
    assert f"result{cause}" in ready(*ATTEMPT, "--secret=TOKEN", env={"TOKEN": SECRET}, status=125).stderr
    assert record(ready)["evaluator"] is None and list((ready.dir / "out/result").iterdir()) == []
    assert SECRET not in text_below(ready.dir / "out")


@pytest.mark.parametrize("script, cause", BAD_OUTPUT)
def test_bad_data(cloche, script, cause):
    plain_role(cloche, "materializer", f'cd "$1"; {script}', "{result}", env=DECLARED)
    assert f"data{cause}" in cloche.refused(*DATASET, "--secret=TOKEN", env={"TOKEN": SECRET})
    assert folders(cloche) == []


def test_secret_in_an_extended_attribute(ready):
    try:
        os.setxattr(ready.write("probe"), "user.origin", b"")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    mark = """python3 -c 'import os; os.setxattr("file", "user.origin", os.environb[b"ORIGIN"])'"""
    for out, origin, status in ("clean", "public", 0), ("out", "$TOKEN", 125):
        implementation(ready, f'cd "$2"; touch file; ORIGIN={origin} {mark}', env=DECLARED)
        result = ready(*ATTEMPT, "--out", out, "--secret=TOKEN", env={"TOKEN": SECRET}, status=status)
    assert "result/file holds a secret in an extended attribute" in result.stderr


def test_message_hides_a_secret_in_the_name_of_the_folder(ready):
    implementation(ready, "false", env=DECLARED)
    result = ready(*ATTEMPT, "--out", SECRET, "--secret=TOKEN", env={"TOKEN": SECRET}, status=1)
    assert "/[REDACTED]/logs" in result.stderr


def test_imported_secret_in_a_result(ready):
    ready.write("values.env", f"API_TOKEN={SECRET}")
    implementation(ready, 'env >"$2/dump"', env_file=["values.env"])
    assert "result/dump holds a secret" in ready(*ATTEMPT, status=125).stderr


def test_links_within_a_result_are_kept(ready):
    implementation(ready, 'cd "$2"; mkdir a; echo {} >file; ln -s ../file a/link')
    evaluator(ready, 'cat "$2/a/link"')
    ready(*ATTEMPT)
    assert os.readlink(ready.dir / "out/result/a/link") == "../file"


@pytest.mark.parametrize(
    "script, profile, status",
    [("exit 1", "strict", 1), ('touch "$1/new"', "strict", 1), ('touch "$1/new"', "trusted", 125)],
)
def test_checker_that_rejects_or_writes(cloche, script, profile, status):
    plain_role(cloche, "materializer", "true")
    plain_role(cloche, "checker", script, profile=profile)
    assert "did not accept" in cloche(*DATASET, "--checker=checker.json", status=status).stderr
    assert folders(cloche) == []


def test_dataset_that_differs_from_its_receipt(ready):
    implementation(ready, 'echo 41 >"$1/input"', profile="trusted")
    assert "was changed during the attempt" in ready(*ATTEMPT, status=125).stderr
    assert "differs from its receipt" in ready.refused(*ATTEMPT, "--out=again")
    assert folders(ready) == ["out", "set"]


@pytest.mark.parametrize(
    "options, judge, cause",
    [
        (["--out=set"], {}, "never overwritten"),
        (["--out=a/b"], {}, "create its parent"),
        (["--out=set/data/out"], {}, "would change the dataset"),
        (["--dataset=set/data"], {}, "that `cloche dataset` wrote"),
        (["--params=[]"], {}, "JSON object"),
        (["--params=values.json"], {}, "$(cat FILE)"),
        (["--secret=TOKEN"], {}, "no role declares"),
        (['--params={"a": ["db://me:hunter2@host"]}'], {}, "URL with a password"),
        (["--secret=TOKEN", f'--params={{"a": "{SECRET}"}}'], {"env": DECLARED}, "stands in --params"),
        ([], {"env": DECLARED}, "the evaluator: the secret TOKEN is declared but not bound"),
        ([], {"read": ["missing"]}, "the evaluator: cannot show"),
        ([], {"write": ["set/data/input"]}, "the evaluator could write"),
        ([], {"write": ["{dataset}/input"]}, "the evaluator could write"),
        ([], {"read": ["{result}/later"]}, "out/result/later"),
        ([], {"volume": ["set:{dataset}/x"]}, "DEST must be absolute"),
        (["--exec-wrapper=/missing"], {}, "exec wrapper"),
        (["extra"], {}, "only options"),
    ],
)
def test_refusals_come_before_any_role_starts(ready, options, judge, cause):
    implementation(ready, "mkdir started", workspace=".")
    evaluator(ready, "echo {}", **judge)
    assert cause in ready.refused(*ATTEMPT, *options, env={"TOKEN": SECRET})
    assert folders(ready) == ["set"]


def test_exec_options_yield_to_a_launch_file(ready):
    wrapper = ready.write("wrapper", '#!/bin/sh\necho wrapped >&2; exec "$@"', 0o755)
    evaluator(ready, "echo {}", exec={})
    ready(*ATTEMPT, "--exec-wrapper", wrapper)
    assert (ready.dir / "out/logs/implementation.stderr").read_text() == "wrapped\n"
    assert (ready.dir / "out/logs/evaluator.stderr").read_text() == ""


def test_folder_that_appears_meanwhile_is_kept(ready):
    implementation(ready, "mkdir out", workspace=".")
    assert "never overwritten" in ready.refused(*ATTEMPT)
    assert folders(ready) == ["out", "set"] and list((ready.dir / "out").iterdir()) == []


def start_stuck_attempt(cloche, out):
    implementation(cloche, "touch started; exec sleep 300", workspace=".", profile="trusted")
    running = cloche.start(*ATTEMPT, "--out", out)
    wait_until((cloche.dir / "started").exists, "the implementation runs")
    (cloche.dir / "started").unlink()
    return running


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_leaves_nothing_behind(ready, number):
    running = start_stuck_attempt(ready, "out")
    tree = descendants(running.pid)
    running.signal(number)
    assert "cancelled" in running.wait(128 + number).stderr
    assert folders(ready) == ["set"] and list(ready.tmp.iterdir()) == [] and not any(map(is_running, tree))


def test_later_run_removes_only_what_a_killed_one_left(ready):
    start_stuck_attempt(ready, "alive")
    alive = folders(ready)
    killed = start_stuck_attempt(ready, "killed")
    killed.signal(signal.SIGKILL)
    killed.wait(-signal.SIGKILL)
    assert len(folders(ready)) == 3
    implementation(ready, "true")
    ready(*ATTEMPT)
    assert folders(ready) == sorted([*alive, "out"])


@pytest.mark.parametrize(
    "call, script", [("flock", "true"), ("mkdirat", "true"), ("renameat2", "true"), ("unlinkat", "mkdir out")]
)
def test_a_kill_at_any_step_leaves_nothing_for_good(ready, call, script):
    implementation(ready, script, workspace=".")
    for turn in itertools.count(1):
        shutil.rmtree(ready.dir / "out", ignore_errors=True)
        kill = f"inject={call}:signal=KILL:when={turn}"
        traced = ready.host(
            "strace", "-fbexecve", "-o/dev/null", "-e", kill, ready.path, *ATTEMPT, status=None
        )
        if traced.status != -signal.SIGKILL:
            break
    assert turn > 1 and not list(ready.dir.glob(".cloche*"))


def test_a_role_keeps_the_c_locale_and_takes_no_time_zone_from_a_file(ready):
    implementation(ready, 'echo "$LANG $LC_ALL" >"$2/locale"', env_file="role.env")
    ready.write("role.env", "TZ=Asia/Tokyo\n")
    assert "TZ is fixed" in ready.refused(*ATTEMPT)
    ready.write("role.env", "LC_TIME=POSIX\n")
    ready(*ATTEMPT)
    assert next((ready.dir / "out").rglob("locale")).read_text() == "C C\n"
