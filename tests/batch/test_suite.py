"""`cloche suite`."""

import json
import signal

import pytest
from support.processes import wait_until
from support.schemas import validate
from support.suites import COPY, NUMBERS, Suite, plain

TOKEN = "sample-7f3a9c1e5b"


@pytest.fixture
def suite(cloche):
    return Suite(cloche)


def outputs(results):
    return {name: result["metrics"] and result["metrics"]["out"] for name, result in results.items()}


@pytest.mark.both_users
def test_every_combination_runs_and_is_reported(cloche, suite):
    echo = plain('echo "$CLOCHE_PARAMETERS" | tr -dc 0-9a-z >"$1/out"')
    suite.write(
        datasets={"a": NUMBERS, "b/c": NUMBERS},
        implementations={"copy": COPY, "echo": echo},
        parameters={"n": [1, "x"]},
    )
    results = suite.run("--repeat=2", "--warmup=1")
    assert len(results) == 24
    assert outputs(results)["echo/b%2Fc,n=x/2"] == "nx"
    assert {result["metrics"]["answer"] for result in results.values()} == {2}
    result = results["copy/a,n=1/1"]
    attempt = validate(
        "attempt", json.loads((suite.out / result["suite"]["folder"] / "attempt.json").read_text())
    )
    assert attempt.items() <= result.items() and (suite.out / result["logs"]["stderr"]).exists()
    assert len(list(suite.out.glob("datasets/*"))) == 2

    cases = json.loads(cloche("report", "out", "--format=json", "--baseline=copy").stdout)["cases"]
    assert [case["case"] for case in cases] == [
        'a {"n": "x"}',
        'a {"n": 1}',
        'b/c {"n": "x"}',
        'b/c {"n": 1}',
    ]
    assert {(row["name"], row["runs"]) for case in cases for row in case["rows"]} == {
        ("copy", 2),
        ("echo", 2),
    }


def test_rounds_are_shuffled_and_run_one_at_a_time(cloche, suite):
    alone = plain('mkdir busy && rmdir busy && touch "$1/out"', workspace=str(cloche.mkdir("shared")))
    results = suite.write(implementations=dict.fromkeys("abcdefgh", alone)).run("--repeat=3", "--warmup=1")
    assert [result["line"] for result in results.values()] == list(range(1, 33))
    assert [name.rpartition("/")[2] for name in results][::8] == ["warmup-1", "1", "2", "3"]
    order = [name[0] for name in results]
    rounds = {tuple(order[start : start + 8]) for start in range(0, 32, 8)}
    assert len(rounds) > 2 and {"".join(sorted(each)) for each in rounds} == {"abcdefgh"}


def test_a_failure_is_a_row(cloche, suite):
    missing = {"program": "no-such-program"}
    suite.write(implementations={"copy": COPY, "crash": plain("exit 3"), "missing": missing})
    error = cloche(*suite.command("--repeat=2"), status=1).stderr
    assert "crash/numbers/1: " in error and "2 of 6 attempts succeeded" in error
    rows = json.loads(cloche("report", "out", "--format=json").stdout)["cases"][0]["rows"]
    assert {row["name"]: row["measures"][0]["counts"] for row in rows} == {
        "copy": {"succeeded": 2},
        "crash": {"failed": 2},
        "missing": {"failed": 2},
    }


def test_only_what_has_changed_runs_again(cloche, suite):
    cloche.write("mine/run.sh", 'echo first >"$1/out"')
    mine = {"protocol": "none", "program": "sh", "args": ["run.sh", "{result}"], "workspace": "mine"}
    both = {"copy": COPY, "mine": mine}
    suite.write(implementations=both).run()
    assert "--resume" in cloche.refused(*suite.command())
    assert suite.run("--resume") == {}
    cloche.write("mine/run.sh", 'echo second >"$1/out"')
    assert outputs(suite.run("--resume")) == {"mine/numbers/1": "second"}
    assert set(suite.run("--resume", "--repeat=2")) == {"copy/numbers/2", "mine/numbers/2"}
    assert len(list(suite.out.glob("datasets/*"))) == 1

    other = {"materializer": plain(NUMBERS["materializer"]["args"][1].replace("echo 1", "echo 5"))}
    assert (
        outputs(suite.write(implementations=both, datasets={"numbers": other}).run("--resume"))[
            "copy/numbers/1"
        ]
        == "5"
    )
    assert (
        len(
            suite.write(implementations=both, datasets={"numbers": other}, evaluator=plain("echo {}")).run(
                "--resume"
            )
        )
        == 2
    )


def runs(cloche, *folders):
    (case,) = json.loads(cloche("report", *folders, "--format=json").stdout)["cases"]
    return {row["name"]: row["runs"] for row in case["rows"]}


def test_a_report_on_a_copy_counts_each_run_once_and_tells_versions_apart(cloche, suite):
    cloche.write("mine/run.sh", 'touch "$1/out"')
    cloche.write("mine/settings", "first")
    same = {"protocol": "none", "program": "sh", "args": ["run.sh", "{result}"], "workspace": "mine"}
    tuned = dict(same, args=["run.sh", "{result}", "--settings=settings"])
    suite.write(implementations={"same": same, "tuned": tuned}).run("--repeat=2")
    cloche.write("before/results.jsonl", (suite.out / "results.jsonl").read_text())
    assert runs(cloche, "before", "out") == {"same": 2, "tuned": 2}
    cloche.write("mine/settings", "second")
    suite.run("--resume", "--repeat=3")
    assert runs(cloche, "before", "out") == {"same": 3, "tuned (before)": 2, "tuned (out)": 3}

    cloche.write("mine/settings", "third")
    assert set(suite.run("--resume")) == {"tuned/numbers/1"}
    assert runs(cloche, "out") == {"same": 3, "tuned": 1}


def test_a_dataset_is_not_hashed_again_for_each_attempt(cloche, suite):
    size = 32 * 2**20
    large = {"materializer": plain(f'truncate --size={size} "$0/large"; sleep 0.05')}
    suite.write(
        datasets={"large": large},
        implementations={"idle": plain(":", input="{dataset}/large")},
        evaluator=plain("echo {}"),
    )
    command = suite.command("--repeat=10")
    report = cloche.host("sh", "-c", '"$@" && grep rchar /proc/$$/io', "sh", cloche.path, *command)
    assert size <= int(report.stdout.split()[1]) < 5 * size


def test_an_implementation_sees_no_answers(cloche, suite):
    cloche(
        "dataset",
        "--out=given",
        "--materializer",
        cloche.write("make.json", json.dumps(NUMBERS["materializer"])),
    )
    spy = plain(
        'cat "$0"/private/* suite.json */data/*/* out/*.jsonl '
        'out/*/*/data/*/* out/*/*/*/*/result/* >"$1/out"; :',
        workspace=".",
    )
    suite.write(datasets={"made": NUMBERS, "given": "given"}, implementations={"copy": COPY, "spy": spy})
    seen = outputs(suite.run("--repeat=2"))
    assert {seen[name] for name in seen if name.startswith("spy")} == {""}
    assert seen["copy/given/1"] == "1"

    suite.write(implementations={"asks": {**COPY, "read": ["{dataset}/private/answer"]}})
    (result,) = suite.run("--resume", status=1).values()
    assert "for the evaluator alone" in result["failure"]["message"]


def test_an_implementation_cannot_rewrite_anothers_launch_file(cloche, suite):
    cloche.write("other.json", json.dumps(COPY))
    suite.write(
        implementations={
            "other": "other.json",
            "vandal": plain('! touch other.json && touch "$1/out"', workspace="."),
        }
    ).run()


def test_each_role_gets_only_its_own_secrets(cloche, suite):
    count = 'echo ${#TOKEN} >"$1/out"; echo $TOKEN'
    suite.write(implementations={"with": plain(count, env={"TOKEN": "{secret}"}), "without": plain(count)})
    assert "TOKEN" in cloche(*suite.command(), status=125).stderr
    assert outputs(suite.run("--secret=TOKEN", env={"TOKEN": TOKEN})) == {
        "with/numbers/1": "17",
        "without/numbers/1": "0",
    }
    assert not [path for path in suite.out.rglob("*") if path.is_file() and TOKEN in path.read_text()]


def test_no_role_reads_the_env_file_that_gives_another_a_secret(cloche, suite):
    def role(name, folder, then):
        cloche.write(f"{name}.values", f"API_TOKEN={name}-{TOKEN}\n")
        script = f'test "$API_TOKEN" && test -z "$(cat *.values)" && cd "{folder}" && {then}'
        return plain(script, workspace=".", env_file=f"{name}.values")

    made = {
        "materializer": role("make", "$0", "echo MODE=fast >settings"),
        "checker": role("check", ".", ":"),
    }
    reads_data = plain('test "$MODE" = fast', env_file="{dataset}/settings")
    suite.write(
        datasets={"made": made},
        implementations={"one": role("one", ".", ":"), "two": role("two", ".", ":"), "three": reads_data},
        evaluator=role("judge", ".", "echo {}"),
    ).run()


@pytest.mark.parametrize("value", [TOKEN, f"https://user:{TOKEN[::-1]}@example.org/"])
def test_parameters_are_public(cloche, suite, value):
    suite.write(parameters={"key": [value]})
    assert value not in cloche.refused(*suite.command("--secret=TOKEN"), env={"TOKEN": TOKEN})
    assert not suite.out.exists()


def test_what_execute_answers_is_kept_and_a_plain_programs_execute_is_its_run(cloche, suite):
    worker = """
import json, os
with open(3) as requests, open(4, "w", buffering=1) as answers:
    for request in map(json.loads, requests):
        figures = {"steps": 7, "token": os.environ["TOKEN"]}
        said = figures if request["method"] == "execute" else {"protocol": 1}
        print(json.dumps({"id": request["id"], "ok": True, **said}), file=answers)
"""
    talks = {"program": "python3", "args": ["-c", worker], "env": {"TOKEN": "{secret}"}}
    results = suite.write(implementations={"copy": COPY, "talks": talks}).run(
        "--secret=TOKEN", env={"TOKEN": TOKEN}
    )
    assert results["talks/numbers/1"]["answer"] == {"steps": 7, "token": "[REDACTED]"}
    copy = results["copy/numbers/1"]
    assert (
        copy["phase_times_ns"]["execute"] == copy["implementation"]["usage"]["wall_ns"]
        and "answer" not in copy
    )


def test_a_dataset_that_cannot_be_made_ends_the_suite(cloche, suite):
    suite.write(
        datasets={"numbers": {**NUMBERS, "checker": {"program": "sh", "args": ["-c", "echo bad >&2; false"]}}}
    )
    assert "the dataset numbers: the checker" in cloche(*suite.command(), status=125).stderr
    assert (suite.out / "logs/numbers.err").read_text() == "bad\n"
    assert len(suite.write().run()) == 1


@pytest.mark.parametrize("phase", ["datasets", "implementations"])
def test_ctrl_c_and_resuming(cloche, suite, phase):
    shared = cloche.mkdir("shared")
    waits = 'touch began; test -e go || sleep 99; mkdir -p "$1/private"; touch "$1/question"'
    role = plain(waits, workspace=str(shared))
    suite.write(
        evaluator=plain("echo {}"),
        **{phase: {"slow": {"materializer": role} if phase == "datasets" else role}},
    )
    running = cloche.start(*suite.command())
    wait_until((shared / "began").exists, "the worker to begin")
    running.process.send_signal(signal.SIGINT)
    assert "0 of 1 attempts succeeded" in running.wait(1).stderr
    cloche.write(shared / "go")
    assert len(suite.run("--resume")) == 1


@pytest.mark.parametrize(
    ("content", "option", "message"),
    [
        ({"implementation": {}}, "-j1", 'did you mean "implementations"'),
        ({"implementations": {}}, "-j1", "implementations: expected an object"),
        ({"implementations": {"a": {"progam": "x"}}}, "-j1", 'implementations: a: unknown key "progam"'),
        ({"implementations": {"a": "missing.json"}}, "-j1", "missing.json"),
        ({"datasets": {"a": {}}}, "-j1", "datasets: a: materializer: expected a launch"),
        ({"evaluator": {}}, "-j1", "evaluator: it names no program"),
        ({"parameters": {"n": 1}}, "-j1", "n: expected a list"),
        ({"parameters": dict.fromkeys("abcdefgh", list(range(10)))}, "-j1", "limited to 100,000"),
        ({"version": 2}, "-j1", "version"),
        ({}, "--repeat=100001", "limited to 100,000"),
        ({}, "--repeat=0", "--repeat: expected"),
    ],
)
def test_refusals(cloche, suite, content, option, message):
    assert message in cloche.refused(*suite.write(**content).command(option))
    assert not suite.out.exists()


def test_a_file_as_windows_saves_it(cloche, suite):
    text = json.dumps(json.loads((suite.write().cloche.dir / "suite.json").read_text()), indent=2)
    cloche.write("suite.json", "\ufeff" + text.replace("\n", "\r\n"))
    assert len(suite.run()) == 1
