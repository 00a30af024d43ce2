"""Batches that are interrupted, and what --resume then runs."""

import os
import signal

import pytest
from support.batches import gated, script, tallied
from support.processes import descendants, is_running, wait_until


def test_only_failures_run_again(cloche, batch):
    batch.write(tallied("a"), tallied("b", "test -e fixed"), tallied("c")).run(status=1)
    assert batch.resume(status=1) == ["b"]
    cloche.write("fixed")
    assert batch.resume() == ["b"]
    assert batch.resume() == []
    assert [result["outcome"]["exit_code"] for result in batch.results().values()] == [0, 0, 0]
    assert (batch.out / "superseded.jsonl").read_text().count('"name":"b"') == 2


def test_results_are_never_overwritten(cloche, batch):
    batch.write(tallied("a")).run()
    assert "--resume" in cloche.refused(*batch.command)
    assert batch.runs() == ["a"] and list(batch.results()) == ["a"]


def test_two_batches_cannot_share_a_directory(cloche, batch):
    first = batch.write(gated("a")).start()
    batch.await_runs(1)
    assert "another batch" in cloche.refused(*batch.command, "--resume")
    batch.open_gate()
    first.wait()


@pytest.mark.parametrize("changed", ["argument", "option", "variables", "input"])
def test_a_job_runs_again_when_a_file_of_its_own_changes(cloche, batch, changed):
    names = ["argument", "option", "variables", "input"]
    for name in names:
        cloche.write(name, "A=1")
    batch.write(
        tallied("argument", "", "argument"),
        tallied("option", "", "--config=option"),
        tallied("variables", env_file="variables"),
        tallied("input", input="input"),
    ).run()
    for name in names:
        cloche.write(name, "A=2" if name == changed else "A=1")
    assert batch.resume() == [changed]
    assert batch.resume() == []


def test_a_jobs_own_output_is_no_change_but_losing_it_is(cloche, batch):
    batch.write(tallied("a", 'date +%N >"$1"', "made")).run()
    assert batch.resume() == []
    (cloche.dir / "made").unlink()
    assert batch.resume() == ["a"]


@pytest.mark.parametrize(
    "write",
    ['echo {} >>"$1"', 'flock . sh -c "echo {} | cat - $1 >new; mv new $1"'],
    ids=["append", "replace"],
)
def test_jobs_may_share_an_output(cloche, batch, write):
    names = [f"{i:02}" for i in range(12)]
    rows = cloche.write("rows", "header\n")
    cloche.write("data", "old")
    jobs = [tallied(name, write.format(name), "rows") for name in names]
    jobs[3]["args"].append("data")
    batch.write(*jobs, tallied("fails", write.format("x") + "; test -e fixed", "rows")).run("-j1", status=1)
    cloche.write("fixed")
    assert batch.resume() == ["fails"]
    assert batch.resume() == []
    cloche.write("data", "new")
    assert batch.resume() == ["03"]
    assert batch.resume() == []
    cloche.write("rows", rows.read_text().replace("header", "edited"))
    assert batch.resume() == [*names, "fails"]


@pytest.mark.parametrize("header", [None, "header\n"])
@pytest.mark.parametrize("at_once", ["-j1", "-j4"])
def test_a_job_may_add_nothing_to_a_shared_output(cloche, batch, header, at_once):
    if header:
        cloche.write("warnings", header)
    jobs = [
        tallied(f"{i:02}", 'echo row >>"$1"' + ('; echo warning >>"$2"' if i % 5 == 3 else ""), "rows")
        for i in range(12)
    ]
    for job in jobs:
        job["args"].append("warnings")
    batch.write(*jobs).run(at_once)
    assert batch.resume() == []
    cloche.write("warnings", (cloche.dir / "warnings").read_text().replace("warning", "edited!"))
    assert {"03", "08"} <= set(batch.resume())


def test_a_job_that_reads_a_shared_output_runs_again_when_a_later_run_adds_to_it(batch):
    first, second = (tallied(name, 'echo row >>"$1"', "rows") for name in ("first", "second"))
    reader = tallied("reader", 'cat "$1"', "rows")
    batch.write(first, reader).run("-j1")
    batch.write(first, second, reader)
    assert batch.resume() == ["second"]
    assert batch.resume() == ["reader"]
    assert batch.resume() == []


def test_jobs_that_replace_one_output_at_once_resume_to_nothing(batch):
    replace = 'flock . sh -c "echo row | cat - $1 >new 2>&1; mv new $1"'
    batch.write(*(tallied(f"{i:02}", replace, "rows") for i in range(20))).run("-j4")
    assert batch.resume() == []


def test_rows_that_were_cut_from_a_shared_output_are_made_again(cloche, batch):
    batch.write(*(tallied(name, f'echo {name} >>"$1"', "rows") for name in "abc")).run("-j1")
    cloche.write("rows", "a\n")
    assert batch.resume() == ["b", "c"]


def test_a_shared_output_may_be_the_first_argument(cloche, batch):
    cloche.write("add", '#!/bin/sh\necho a >>tally; echo row >>"$1"\n', 0o755)
    batch.write(*[{"program": "./add", "args": ["rows"], "workspace": "."}] * 20).run("-j4")
    assert batch.resume() == []


def test_a_job_that_was_killed_may_have_added_to_a_shared_output(cloche, batch):
    stuck = tallied("b", 'echo b >>"$1"; test -e fixed || sleep 300', "rows")
    running = batch.write(tallied("a", 'echo a >>"$1"', "rows"), stuck).start("-j1")
    wait_until(
        lambda: len(batch.runs()) == 2 and "b" in (cloche.dir / "rows").read_text(), "both have written"
    )
    running.signal(signal.SIGKILL)
    running.wait(None)
    cloche.write("fixed")
    assert batch.resume() == ["b"]


def test_an_output_may_be_the_first_argument(cloche, batch):
    cloche.write("make", '#!/bin/sh\necho a >>tally; date +%N >"$1"\n', 0o755)
    batch.write({"program": "./make", "args": ["made"], "workspace": "."}).run()
    assert batch.resume() == []
    cloche.write("made", "edited")
    assert batch.resume() == ["a"]


def test_a_script_that_changed_while_it_ran_is_a_change(cloche, batch):
    cloche.write("script", "echo a >>tally; echo '# edited' >>script")
    batch.write({"program": "sh", "args": ["script"], "workspace": "."}).run()
    assert batch.resume() == ["a"]


def test_an_input_that_changed_while_the_job_ran_is_a_change(cloche, batch):
    job = gated("a", read="data")
    job["args"].append("data")
    cloche.write("data", "old")
    running = batch.write(job).start()
    batch.await_runs(1)
    cloche.write("data", "new")
    batch.open_gate()
    running.wait()
    assert batch.resume() == ["a"]


def test_a_fingerprint_cannot_be_used_to_guess_an_env_file(cloche, batch):
    cloche.write("variables", "PIN=1234")
    batch.write(tallied("a", env_file="variables")).run()
    first = batch.results()["a"]["fingerprint"]
    batch.out.rename(cloche.dir / "earlier")
    batch.run()
    assert batch.results()["a"]["fingerprint"] != first


def test_lines_may_be_moved_added_changed_and_left_out(batch):
    def unnamed(word):
        return {key: value for key, value in tallied(word).items() if key != "name"}

    batch.write(unnamed("twin"), unnamed("twin"), tallied("edited"), tallied("dropped")).run()
    batch.write(unnamed("new"), tallied("edited", "true"), *[unnamed("twin")] * 3)
    assert batch.resume() == ["edited", "new", "twin"]
    assert len(batch.results()) == 6 and "dropped" in batch.results()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])
def test_a_signal_cancels_cleanly(batch, number):
    running = batch.write(tallied("a"), gated("b"), gated("c"), tallied("d")).start("-j2")
    batch.await_runs(3)
    running.signal(number)
    assert "1 did not finish" in running.wait(1).stderr
    assert batch.reasons() == {"a": "exited", "b": "cancelled", "c": "cancelled"}
    batch.open_gate()
    assert batch.resume() == ["b", "c", "d"]


def test_a_second_signal_does_not_wait_for_the_grace_period(batch):
    stubborn = "trap 'echo again >>tally' TERM; echo a >>tally; while :; do sleep 0.01; done"
    running = batch.write(script("a", stubborn, workspace=".", grace="1h")).start()
    for count in 1, 2:
        batch.await_runs(count)
        processes = descendants(running.pid)
        running.signal(signal.SIGINT)
    running.wait(1)
    assert not any(map(is_running, processes))


def test_after_each_kill_exactly_the_jobs_without_a_success_run(batch):
    names = {str(i) for i in range(120)}
    batch.write(*map(tallied, sorted(names)))
    finished_at: dict[str, int] = {}
    for count in 1, 20, 40, 60:
        running = batch.start("--resume", "-j3")
        batch.await_results(count)
        processes = descendants(running.pid)
        running.signal(signal.SIGKILL)
        running.wait(None)
        wait_until(lambda: not any(map(is_running, processes)), "its jobs have ended")
        assert set(finished_at) <= set(batch.results())
        finished_at = {name: batch.runs().count(name) for name in batch.results()} | finished_at
    assert set(batch.resume()) == names - set(finished_at)
    assert set(batch.results()) == names
    assert all(batch.runs().count(name) == runs for name, runs in finished_at.items())


@pytest.mark.parametrize("damage", [b"", b"\0" * 9 + b"\n"], ids=["torn", "zeroed"])
def test_a_damaged_last_line_costs_only_its_job(batch, damage):
    batch.write(tallied("a"), tallied("b")).run("-j1")
    path = batch.out / "results.jsonl"
    path.write_bytes(path.read_bytes()[:-10] + damage)
    assert batch.resume() == ["b"]
    assert sorted(batch.results()) == ["a", "b"]


def test_a_full_disk_stops_the_batch_and_loses_nothing(cloche, batch):
    names = [f"job{i:02}" for i in range(30)]
    batch.write(*map(tallied, names))
    cloche.mkdir("out")
    on_small_disk = (
        'mount -t tmpfs -o size=32k none out && unshare --map-user=1 --map-group=1 "$@"; '
        "status=$?; cp -a out kept; exit $status"
    )
    command = ["unshare", "-rm", "sh", "-c", on_small_disk, "sh", cloche.path, *batch.command]
    message = cloche.host(*command, status=125).stderr
    assert "No space left on device" in message and "--resume" in message
    os.replace(cloche.dir / "kept", batch.out)
    assert (batch.out / "results.jsonl").read_bytes().endswith(b"\n")
    left = sorted(set(names) - set(batch.results()))
    assert 0 < len(left) < len(names)
    assert batch.resume() == left


def test_a_log_that_was_cut_short_is_no_success(cloche, batch):
    batch.write(tallied("a", "head -c 50000 /dev/zero"))
    cloche.host("prlimit", "--fsize=20000", cloche.path, *batch.command, status=1)
    assert batch.resume() == ["a"]
    assert len(batch.log("a")) == 50000


def test_a_file_that_many_jobs_share_is_hashed_once(cloche, batch):
    size = 8 * 2**20
    cloche.write("shared", bytes(size))
    batch.write(*(script(str(i), "", "shared", input="shared", workspace=".") for i in range(10)))
    report = cloche.host("sh", "-c", '"$@" && grep rchar /proc/$$/io', "sh", cloche.path, *batch.command)
    assert int(report.stdout.split()[1]) < 2 * size
