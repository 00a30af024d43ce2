"""A worker's input and output, as the caller sees them."""

import hashlib
import os
import random
import signal
import subprocess
import time

import pytest
from support.launches import HIDDEN, TOKEN

SECRET = {"env": {"TOKEN": TOKEN}}


@pytest.mark.both_users
def test_any_bytes_pass_in_and_out(cloche, profile):
    data = random.Random(1).randbytes(3_000_000)
    result = cloche.run(profile, "--secret=TOKEN", "tee", "/dev/stderr", input=data, **SECRET)
    assert os.fsencode(result.stdout) == data
    assert os.fsencode(result.stderr) == data


@pytest.mark.both_users
def test_a_file_as_input_arrives_whole_from_its_offset(cloche, profile):
    data = random.Random(2).randbytes(1_000_000)
    with cloche.write("input", data).open("rb", buffering=0) as source:
        source.seek(10)
        assert (
            cloche.run(profile, "sha256sum", stdin=source).stdout[:64]
            == hashlib.sha256(data[10:]).hexdigest()
        )


@pytest.mark.parametrize("feed", ["cat lines | { %s; }", "{ %s; } < lines"], ids=["pipe", "file"])
@pytest.mark.parametrize("worker, taken", [("true", 0), ("sh -c 'read a; read b'", 2)])
def test_input_that_it_did_not_read_stays_unread(cloche, profile, feed, worker, taken):
    lines = [f"{number}\n" for number in range(50_000)]
    cloche.write("lines", "".join(lines))
    rest = cloche.host("sh", "-c", feed % f"{cloche.path} run {profile} -- {worker}; cat").stdout
    assert rest.splitlines(keepends=True) == lines[taken:]


def test_it_ends_while_the_input_stays_open(cloche, profile):
    assert cloche.start("run", profile, "true").process.wait(60) == 0


@pytest.mark.both_users
def test_it_never_holds_the_callers_files(cloche, profile):
    script = "stat -L -c %F /proc/$$/fd/0 /proc/$$/fd/1 /proc/$$/fd/2 | cat"
    with cloche.write("in", "text").open() as source, cloche.write("out").open("w") as out:
        with cloche.write("err").open("w") as err:
            cloche.sh(script, profile, stdin=source, stdout=out, stderr=err)
    assert (cloche.dir / "out").read_text().split() == ["fifo"] * 3


@pytest.mark.both_users
@pytest.mark.parametrize("feed", ["echo in |", "< input"])
def test_it_can_reopen_its_streams_by_name(cloche, profile, feed):
    cloche.write("input", "in\n")
    launch = (
        f"{feed} {cloche.path} run {profile} sh -c 'cat /dev/stdin > /dev/stdout; echo err > /dev/stderr'"
    )
    result = cloche.host("sh", "-c", launch)
    assert (result.stdout, result.stderr) == ("in\n", "err\n")


def test_output_is_appended_to_a_log(cloche):
    with cloche.write("log", "before\n").open("a") as log:
        cloche.run("echo", "after", stdout=log)
    assert (cloche.dir / "log").read_text() == "before\nafter\n"


def test_a_secret_written_in_two_pieces_stays_hidden_over_a_pause(cloche):
    """Each cut has a launch of its own, so that one pause serves them all."""
    script = 'printf "<%.${0}s" "$TOKEN"; read go; printf %s "$TOKEN>" | tail -c +$(($0 + 1))'
    launch = ["run", "--secret=TOKEN", "sh", "-c", script]
    launches = [cloche.start(*launch, cut, **SECRET) for cut in range(1, len(TOKEN))]
    for running in launches:
        running.expect("<")
    time.sleep(2)
    assert {running.wait(input="go\n").stdout for running in launches} == {f"<{HIDDEN}>"}


@pytest.mark.parametrize("order", ["AB", "BA"])
def test_the_tail_of_a_longer_secret_never_shows(cloche, order):
    secrets = {"A": TOKEN[:12], "B": TOKEN}
    printed = cloche.sh('echo "$A $B $A"', *(f"--secret={name}" for name in order), env=secrets).stdout
    assert printed == f"{HIDDEN} {HIDDEN} {HIDDEN}\n"


def test_an_unfinished_prefix_shows_at_the_end(cloche):
    assert cloche.sh('printf %.9s "$TOKEN"', "--secret=TOKEN", **SECRET).stdout == TOKEN[:9]


@pytest.mark.parametrize("options", [[], ["--secret=TOKEN"]])
def test_prompts_and_progress_show_at_once(cloche, profile, options):
    script = 'printf "Continue? "; read a; printf . >&2; read b; printf . >&2; read c'
    running = cloche.start("run", profile, *options, "sh", "-c", script, **SECRET)
    running.expect("Continue? ")
    for dots in ".", "..":
        running.send("\n")
        running.expect(dots, "stderr")
    running.wait(input="\n")


@pytest.mark.parametrize("target", ["> log 2>&1", ">> log 2>> log", "2>&1 | cat > log"])
def test_streams_that_lead_to_one_place_keep_their_order(cloche, profile, target):
    cloche.write("count.sh", "for i in $(seq 1 2 1000); do echo $i; echo $((i + 1)) >&2; done")
    launch = f"{cloche.path} run {profile} -C . --secret TOKEN --record record.json sh count.sh {target}"
    cloche.host("sh", "-c", launch, **SECRET)
    log = (cloche.dir / "log").read_text()
    assert log == "".join(f"{number}\n" for number in range(1, 1001))
    record = cloche.record()
    assert (record["stdout"]["total_bytes"], record["stderr"]) == (len(log), None)


def test_a_secret_split_over_joined_streams_is_hidden(cloche):
    script = 'printf %.9s "$TOKEN"; printf %s "${TOKEN#?????????}" >&2'
    assert cloche.sh(script, "--secret=TOKEN", stderr=subprocess.STDOUT, **SECRET).stdout == HIDDEN


@pytest.mark.parametrize(
    "text, limit, shown, truncated",
    [
        ("abcdef", 6, "abcdef", False),
        ("abcdef", 5, "abcde", True),
        ("abcdef", 0, "", True),
        (f"ab{TOKEN}cd", 20, f"ab{HIDDEN}", True),
        (f"ab{TOKEN}cd", 5, "ab[RE", True),
        (f"{TOKEN}abcdef", len(TOKEN) + 2, f"{HIDDEN}ab", True),
    ],
)
def test_the_log_limit_bounds_each_stream(cloche, text, limit, shown, truncated):
    options = ["--secret=TOKEN", "--log-limit", limit, "--record=record.json"]
    result = cloche.run(*options, "tee", "/dev/stderr", input=text, **SECRET)
    assert (result.stdout, result.stderr) == (shown, shown)
    record = cloche.record()
    for counts in record["stdout"], record["stderr"]:
        assert (counts["total_bytes"], counts["retained_bytes"]) == (len(text), len(shown))
        assert counts["truncated"] == truncated


def test_output_beyond_the_limit_is_drained_and_counted(cloche, profile):
    result = cloche.run(profile, "--log-limit=1K", "--record=record.json", "head", "-c", "20M", "/dev/zero")
    assert result.stdout == "\0" * 1024
    assert cloche.record()["stdout"]["total_bytes"] == 20 * 2**20


@pytest.mark.parametrize("options", ["", "--secret=TOKEN"])
def test_a_reader_that_leaves_ends_the_worker_as_in_a_pipeline(cloche, profile, options):
    launch = f"{cloche.path} run {profile} {options} yes | head -1; echo ${{PIPESTATUS[0]}}"
    result = cloche.host("bash", "-c", launch, **SECRET)
    assert (result.stdout, result.stderr) == (f"y\n{128 + signal.SIGPIPE}\n", "")
    assert list(cloche.tmp.iterdir()) == []


def test_a_non_blocking_reader_loses_nothing(cloche):
    result = cloche.run("seq", 300_000, preexec_fn=lambda: os.set_blocking(1, False))
    assert result.stdout.split() == [str(number) for number in range(1, 300_001)]


def test_output_that_cannot_be_written_is_a_failure(cloche):
    with open("/dev/full", "w") as full:
        assert "No space left" in cloche.run("echo", "lost", stdout=full, status=125).stderr
