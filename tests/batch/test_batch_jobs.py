"""What a batch makes of its file, and what each job gets."""

import json
import os
import pty
import stat
from contextlib import suppress

import pytest
from support.batches import gated, script, tallied

TRUE = '{"name": "a", "program": "true"}'
SECRETS = {"ONE": "first-secret-value", "TWO": "second-secret-value"}


@pytest.mark.both_users
def test_each_job_gets_a_record_and_two_logs(cloche, batch):
    job = script("a", "echo to out; echo to err >&2; cat")
    summary = batch.write(job, {"program": "true"}).run(umask=0o777, input="not for jobs").stderr
    assert "2 of 2 jobs succeeded" in summary
    assert (batch.log("a"), batch.log("a", "stderr")) == ("to out\n", "to err\n")

    del job["name"]
    assert batch.results()["a"]["identity"] == cloche.plan("--spec", "-", input=json.dumps(job))["identity"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in batch.out.rglob("*")} == {0o600, 0o700}


def test_the_summary_names_each_failure_and_its_log(batch):
    batch.write(
        script("fine", ""),
        script("exits", "exit 3"),
        script("dies", "kill -KILL $$"),
        script("slow", "sleep 100", timeout="50ms"),
        {"name": "missing", "program": "no-such-program"},
    )
    summary = batch.run(status=1).stderr
    assert "exits (line 2): exit status 3; see out/logs/exits.err" in summary
    assert "dies (line 3): ended by signal 9" in summary
    assert "slow (line 4): timed out" in summary
    assert "missing (line 5): cannot run no-such-program" in summary
    assert "1 of 5 jobs succeeded, 4 failed" in summary


def test_a_long_list_of_failures_is_cut(batch):
    summary = batch.write(*[{"program": "false"}] * 25).run(status=1).stderr
    assert summary.count("exit status 1") == 20 and "5 more" in summary
    assert len(batch.results()) == 25


def test_a_name_is_text(cloche, batch):
    names = [
        "../../up",
        "/abs",
        ".",
        "..",
        "-rf",
        "a b",
        "a%20b",
        "\x1b[2J\n",
        "é" * 300 + "1",
        "é" * 300 + "2",
    ]
    summary = (
        batch.write(*(script(name, f"echo {i}; false") for i, name in enumerate(names))).run(status=1).stderr
    )
    assert [batch.log(name) for name in names] == [f"{i}\n" for i in range(len(names))]
    assert len(list((batch.out / "logs").iterdir())) == 2 * len(names)
    assert sorted(os.listdir(cloche.dir)) == ["jobs.jsonl", "out"]
    assert "\x1b" not in summary


@pytest.mark.parametrize(
    "text", [TRUE, f"\ufeff{TRUE}\r\n", f"\n \t\n  {TRUE} \n\r\n\n"], ids=["unended", "windows", "blanks"]
)
def test_a_file_is_read_as_people_save_it(cloche, batch, text):
    cloche.write("jobs.jsonl", text)
    batch.run()
    assert batch.reasons() == {"a": "exited"}


@pytest.mark.parametrize(
    "line, cause",
    [
        ('{"program": "true",}', "not valid JSON"),
        ('{"program": "true"},', "on one line"),
        ("{", "on one line"),
        (f"[{TRUE}]", "a job is a JSON object"),
        ('{"program": "true", "timout": 1}', 'did you mean "timeout"'),
        ('{"program": "true", "name": ""}', "name: expected"),
        ('{"program": "true", "name": "first"}', "line 1 has the same name"),
        ('{"program": "true", "workspace": "absent"}', "absent"),
        ('{"program": "true", "env": {"OTHER": "{secret}"}}', "not bound"),
        ('{"program": "true", "memory": "2G"}', "--memory-budget"),
        ('{"program": "true", "cpus": "1023"}', "processor"),
        ('{"program": "true", "tty": true}', "no terminal"),
        ('{"program": "true", "env_file": "/dev/stdin"}', "save it as a file"),
        ('{"program": "true", "name": "first-secret-value"}', "name: it holds a secret"),
        ('{"program": "true", "name": "Zmlyc3Qtc2VjcmV0LXZhbHVl"}', "name: it holds a secret"),
        ('{"program": "true", "first-secret-value": 1}', "unknown key"),
        ('{"program": "true", "args": ["first-secret-value"]}', "the secret ONE"),
    ],
)
def test_a_bad_line_stops_all_before_any_starts(cloche, batch, line, cause):
    cloche.write("jobs.jsonl", f"{json.dumps(tallied('first'))}\n\n{line}\n")
    message = batch.refused("--memory-budget=1G", "--secret=ONE", env=SECRETS, input="")
    assert message.startswith("cloche: jobs.jsonl:3: ") and cause in message
    assert SECRETS["ONE"] not in message


def test_a_line_that_differs_only_in_its_arguments_is_validated_too(batch):
    for argument, cause in (SECRETS["ONE"], "the secret ONE"), ("x" * 200_000, "kernel's limit"):
        batch.write(tallied("a"), tallied("b", "", argument))
        assert cause in batch.refused("--secret=ONE", env=SECRETS)


def test_a_job_may_also_write_its_record_to_a_file(cloche, batch):
    batch.write(script("a", "", record="own.json")).run()
    assert batch.results()["a"]["usage"] == json.loads((cloche.dir / "own.json").read_text())["usage"]


def test_a_short_secret_may_stand_in_a_name_by_chance(batch):
    batch.write(tallied("job1")).run("--secret=PIN", env={"PIN": "1"})
    assert list(batch.results()) == ["job1"]


def test_utf16_is_named(cloche, batch):
    cloche.write("jobs.jsonl", f"{TRUE}\n".encode("utf-16"))
    assert "save it as UTF-8" in batch.refused()


@pytest.mark.parametrize(
    "option", ["--jobs=0", "--engine=grid", "--memory-budget=lots", "--slurm-option=long", "--timeout=soon"]
)
def test_a_bad_option_is_named(batch, option):
    assert f"{option.partition('=')[0]}: expected" in batch.write(tallied("a")).refused(option)


def test_an_empty_file_succeeds(batch):
    assert "0 of 0" in batch.write().run().stderr


def test_paths_start_at_the_file_or_for_a_pipe_here(cloche, batch):
    line = json.dumps(script("a", "pwd", workspace="."))
    cloche.write("inner/jobs.jsonl", line)
    cloche("batch", "inner/jobs.jsonl", "--out", "out")
    assert batch.log("a") == f"{cloche.dir}/inner\n"
    cloche("batch", "-", "--out", "deep/er", input=line)
    assert (cloche.dir / "deep/er/logs/a.out").read_text() == f"{cloche.dir}\n"
    cloche.host("sh", "-c", '"$0" batch /dev/fd/3 --out by-number 3<inner/jobs.jsonl', cloche.path)
    assert (cloche.dir / "by-number/logs/a.out").read_text() == f"{cloche.dir}\n"


def test_a_job_gets_its_own_secrets_and_is_redacted_against_all(cloche, batch):
    cloche.write("leak.txt", SECRETS["TWO"])
    batch.write(
        script("one", 'echo "${#ONE} ${#TWO} $ONE"; cat leak.txt', env={"ONE": "{secret}"}, workspace="."),
        script("file", 'wc -c <"$TWO"', env={"TWO": "{secret_file}"}),
        script("none", "env | grep -c -e ONE -e TWO; true"),
    )
    batch.run("--secret=ONE", "--secret=TWO", env=SECRETS)
    assert [batch.log(name) for name in ("one", "file", "none")] == [
        "18 0 [REDACTED]\n[REDACTED]",
        "19\n",
        "0\n",
    ]
    assert not any(b"secret-value" in path.read_bytes() for path in batch.out.rglob("*") if path.is_file())


def test_one_jobs_env_file_is_hidden_from_the_others(cloche, batch):
    cloche.write("values", f"API_TOKEN={SECRETS['ONE']}")
    cloche.write("settings", "MODE=fast")
    batch.write(
        script("before", "cat values settings", workspace="."),
        script("owner", "echo ${#API_TOKEN}", env_file=["values", "settings"]),
        script("granted", "wc -c <values", workspace=".", read="values"),
    ).run()
    assert [batch.log(name) for name in ("before", "owner", "granted")] == ["MODE=fast", "18\n", "28\n"]


@pytest.mark.parametrize("grant, path", [({"read": "link"}, "link"), ({"volume": ["link:/data"]}, "/data")])
def test_one_jobs_env_file_is_hidden_wherever_a_grant_shows_it(cloche, batch, grant, path):
    cloche.write("folder/values", f"API_TOKEN={SECRETS['ONE']}")
    cloche.write("folder/plain", "shown")
    (cloche.dir / "link").symlink_to("folder")
    folder = cloche.dir / path
    batch.write(
        script("other", f"cat {folder}/values {folder}/plain", **grant),
        script("owner", "true", env_file="folder/values"),
    ).run()
    assert batch.log("other") == "shown"


@pytest.mark.parametrize(
    "source, cause",
    [
        ("echo; echo; head -c 99M /dev/zero", "standard input:3: the line is above the limit of 16 MiB"),
        ("yes | head -c 300M", "standard input is above the limit of 256 MiB"),
    ],
)
def test_too_much_input_is_refused_before_its_end(cloche, source, cause):
    command = f'({source} && touch all-taken) | "$0" batch - --out out'
    assert cause in cloche.host("sh", "-c", command, cloche.path, status=125).stderr
    assert not os.listdir(cloche.dir)


def test_options_reach_each_job_but_a_jobs_own_exec_wins(cloche, batch):
    wrapper = cloche.write("wrapper", '#!/bin/sh\necho wrapped\nexec "$@"\n', 0o755)
    batch.write(script("a", "echo $MODE $HERE", env={"MODE": "own"}), script("b", "echo $MODE", exec={}))
    batch.run("-e", "MODE=given", "-e", "HERE", "--exec-wrapper", wrapper, env={"HERE": "imported"})
    assert (batch.log("a"), batch.log("b")) == ("wrapped\ngiven imported\n", "given\n")


def test_a_job_can_change_neither_the_results_nor_the_later_jobs(batch):
    meddle = "cat out/results.jsonl out/.key; ls out/logs; echo x >>out/results.jsonl; "
    meddle += "mv out gone; ! echo >jobs.jsonl"
    batch.write(tallied("a"), tallied("b", meddle), tallied("c")).run("-j1")
    assert batch.reasons() == dict.fromkeys("abc", "exited")
    assert batch.log("b") == ""


def test_a_job_cannot_read_the_results_that_were_replaced(batch):
    batch.write(tallied("a", "cat out/superseded.jsonl; false")).run(status=1)
    assert batch.resume(status=1) == ["a"] and batch.log("a") == ""


def test_a_job_cannot_make_up_a_run_on_slurm(batch):
    batch.write(tallied("a", "mkdir -p out/exchange/cloche-0123456789abcdef")).run()
    assert batch.resume() == []


def test_a_local_run_leaves_a_folder_named_exchange_alone(cloche, batch):
    cloche.mkdir("out")
    cloche.mkdir("out/exchange", 0o755)
    batch.write(tallied("a")).run()
    assert batch.runs() == ["a"]


def test_a_job_that_is_refused_at_its_turn_fails_alone(cloche, batch):
    cloche.mkdir("brief")
    batch.write(tallied("a", "rmdir brief"), script("b", "", workspace="brief"), tallied("c")).run(
        "-j1", status=1
    )
    assert batch.reasons() == {"a": "exited", "b": "launch_failed", "c": "exited"}
    assert "brief" in batch.results()["b"]["outcome"]["error"]


def test_a_terminal_shows_progress_with_an_estimate(batch):
    screen, terminal = pty.openpty()
    running = batch.write(tallied("a"), gated("b")).start(stderr=terminal)
    os.close(terminal)
    shown = b""
    while b"left" not in shown:
        shown += os.read(screen, 4096)
    batch.open_gate()
    with suppress(OSError):
        while True:
            shown += os.read(screen, 4096)
    os.close(screen)
    running.wait()
    assert b"1 of 2 done, 1 running, 0 failed; about 0:00:" in shown
    assert shown.rpartition(b"\r\x1b[K")[2].startswith(b"cloche: 2 of 2")
