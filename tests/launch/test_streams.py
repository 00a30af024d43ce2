"""A worker's input and output, as the caller sees them."""

import fcntl
import hashlib
import os
import random
import select
import signal
import subprocess
import termios
import time

import pytest
from support.launches import HIDDEN, TOKEN
from support.processes import DEADLINE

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
    script = """printf "<%.${0}s" "$TOKEN"; read go < gate$0; printf %s "$TOKEN>" | tail -c +$(($0 + 1))"""
    cuts = range(1, len(TOKEN))
    cloche.host("mkfifo", *(f"gate{cut}" for cut in cuts))
    launch = ["run", "--profile=trusted", "-C.", "--secret=TOKEN", "sh", "-c", script]
    launches = [cloche.start(*launch, cut, stdin=subprocess.DEVNULL, **SECRET) for cut in cuts]
    for running in launches:
        running.expect("<")
    time.sleep(0.5)
    for cut in cuts:
        (cloche.dir / f"gate{cut}").write_text("go\n")
    assert {running.wait().stdout for running in launches} == {f"<{HIDDEN}>"}


def test_a_prompt_that_ends_like_a_secrets_start_shows_while_input_is_open(cloche):
    script = 'printf "<%.2s" "$TOKEN"; read go; printf %s "${TOKEN#??}>"'
    running = cloche.start("run", "--secret=TOKEN", "sh", "-c", script, **SECRET)
    running.expect(f"<{TOKEN[:2]}")
    assert running.wait(input="go\n").stdout == f"<{TOKEN[:2]}{HIDDEN}>"


def test_most_of_a_secret_stays_hidden_over_a_pause_while_input_is_open(cloche):
    script = 'printf "<%s" "${TOKEN%??}"; sleep 0.3; printf %s "$TOKEN>" | tail -c 3'
    running = cloche.start("run", "--secret=TOKEN", "sh", "-c", script, **SECRET)
    assert running.expect(">") == f"<{HIDDEN}>"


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


@pytest.mark.parametrize("options", ["", "--secret=TOKEN", "--log-limit=100"])
def test_a_reader_that_leaves_ends_the_worker_as_in_a_pipeline(cloche, profile, options):
    launch = f"{cloche.path} run {profile} {options} yes | head -1; echo ${{PIPESTATUS[0]}}"
    result = cloche.host("bash", "-c", launch, **SECRET)
    assert (result.stdout, result.stderr) == (f"y\n{128 + signal.SIGPIPE}\n", "")
    assert list(cloche.tmp.iterdir()) == []


@pytest.mark.parametrize("options", ["", "--secret=TOKEN", "--log-limit=2"])
def test_the_first_write_after_the_reader_has_left_fails(cloche, options):
    wait = "import select; print('a', flush=True); poll = select.poll(); poll.register(1, 0); poll.poll()"
    script = f'/usr/bin/python3 -c "{wait}"; echo b; echo went on >&2'
    launch = f'{cloche.path} run {options} --timeout=60s sh -c "$0" | head -1; echo ${{PIPESTATUS[0]}}'
    result = cloche.host("bash", "-c", launch, script, **SECRET)
    assert (result.stdout, result.stderr) == (f"a\n{128 + signal.SIGPIPE}\n", "")


def test_a_non_blocking_reader_loses_nothing(cloche):
    result = cloche.run("seq", 300_000, preexec_fn=lambda: os.set_blocking(1, False))
    assert result.stdout.split() == [str(number) for number in range(1, 300_001)]


def test_output_that_cannot_be_written_is_a_failure(cloche):
    with open("/dev/full", "w") as full:
        assert "No space left" in cloche.run("echo", "lost", stdout=full, status=125).stderr


@pytest.mark.both_users
@pytest.mark.parametrize("options", [[], ["--secret=TOKEN"]])
@pytest.mark.parametrize("sizes", [[8] * 40, [1000, 1100] * 30, [30000, 2100, 2100, 20000, 2100]], ids=len)
def test_a_caller_that_reads_only_after_the_end_has_a_whole_pipe_of_room(cloche, options, sizes):
    script = f"import os, time\nfor size in {sizes}: os.write(1, b'.' * size); time.sleep(0.002)"
    running = cloche.start("run", *options, "python3", "-c", script, **SECRET)
    assert running.process.wait(DEADLINE) == 0
    assert running.wait().stdout == "." * sum(sizes)


def test_output_that_reached_the_loop_in_awkward_pieces_still_fits(cloche):
    """Alone, these writes share the slots of a pipe. In threes they do not, and need 20 of its 16."""
    script = (
        "import os, time\nfor _ in range(20):\n for _ in range(3): os.write(1, b'.' * 700)\n time.sleep(0.01)"
    )
    running = cloche.start("run", "python3", "-c", script)
    assert running.process.wait(DEADLINE) == 0
    assert running.wait().stdout == "." * 42000


def test_busy_workers_widen_few_pipes_and_give_them_back(cloche):
    size = 8 * 2**20
    launches = [cloche.start("run", "sh", "-c", f"head -c {size} /dev/zero; read end") for _ in range(12)]
    for running in launches:
        assert len(running.process.stdout.read(size)) == size

    def count_wide():
        return sum(fcntl.fcntl(each.process.stdout, fcntl.F_GETPIPE_SZ) > 65536 for each in launches)

    assert count_wide() <= 8
    for running in launches:
        running.send("\n")
        assert running.process.wait(DEADLINE) == 0
    assert count_wide() == 0


@pytest.mark.both_users
def test_a_stalled_terminal_does_not_keep_it_after_term(cloche):
    master, slave = os.openpty()
    termios.tcflow(slave, termios.TCOOFF)
    script = "echo y; echo written >&2; exec yes"
    running = cloche.start("run", "--record=record.json", "sh", "-c", script, stdout=slave)
    running.expect("written", "stderr")
    running.signal(signal.SIGTERM)
    running.wait(status=143)
    assert os.get_blocking(slave)
    assert cloche.record()["stdout"]["truncated"]
    os.close(master)
    os.close(slave)


@pytest.mark.both_users
def test_a_terminal_gets_all_in_order_and_keeps_its_flags(cloche):
    """As an ordinary user the terminal is another's, and cannot be opened again."""
    master, slave = os.openpty()
    expected, shown = b"".join(b"%d\r\n" % number for number in range(1, 100_001)), b""
    running = cloche.start("run", "seq", "100000", stdout=slave)
    while len(shown) < len(expected) and select.select([master], [], [], DEADLINE)[0]:
        shown += os.read(master, 2**16)
        assert os.get_blocking(slave)
    running.wait()
    assert shown == expected
    os.close(master)
    os.close(slave)


@pytest.mark.both_users
def test_large_and_small_writes_keep_their_order(cloche):
    """As an ordinary user the pipe is another's, and cannot be opened again."""
    script = "for i in 1 2 3; do head -c 1M /dev/zero | tr '\\0' $i; sleep 0.01; echo; done"
    assert cloche.sh(script).stdout.split() == [digit * 2**20 for digit in "123"]


def test_a_named_pipe_gets_all_in_order(cloche):
    cloche.host("mkfifo", "pipe")
    launch = (
        f"{cloche.path} run sh -c 'seq 300000; for i in 1 2 3; do echo $i; done' > pipe & cat pipe; wait $!"
    )
    assert cloche.host("sh", "-c", launch).stdout.split() == [*map(str, range(1, 300_001)), "1", "2", "3"]


@pytest.mark.parametrize("merged", [False, True])
def test_notices_count_against_the_log_limit(cloche, merged):
    def errors(*options):
        streams = {"stderr": subprocess.STDOUT} if merged else {}
        result = cloche.sh("echo 12345 >&2; exit 127", *options, status=127, **streams)
        return result.stdout + result.stderr

    whole = errors()
    assert whole.startswith("12345\ncloche: ")
    assert errors("--log-limit", len(whole.encode())) == whole
    assert errors("--log-limit", len(whole.encode()) - 1) == "12345\n"
    assert errors("--log-limit=0") == ""


@pytest.mark.parametrize(
    "worker, target, status",
    [
        ("tar c secret", "> out", 125),
        ("tar c secret", "| cat > out", 125),
        ("sh -c 'echo %PDF-1.4; cat secret'", "> out", 125),
        (r"""sh -c 'printf "\201\241k\331("; cat secret'""", "> out", 125),
        (r"""sh -c 'printf "\251 caf\303\251 "; cat secret'""", "> out", 0),
        ("env -0", "> out", 0),
        ("tar c plain", "> out", 0),
        ("tar c secret", "> out 2>&1", 0),
        ("sh -c 'echo packing; tar c secret'", "> out", 0),
    ],
)
def test_binary_data_that_redaction_has_changed_is_a_failure(cloche, worker, target, status):
    cloche.write("secret", TOKEN)
    cloche.write("plain", "nothing")
    launch = f"{cloche.path} run -C . --secret TOKEN -- {worker} {target}"
    result = cloche.host("bash", "-o", "pipefail", "-c", launch, status=status, **SECRET)
    assert ("binary data on standard output" in result.stderr) == (status == 125)
    written = (cloche.dir / "out").read_bytes()
    assert written and TOKEN.encode() not in written


def test_a_worker_that_reads_its_own_output_cannot_stall_the_launch(cloche):
    script = "cat < /proc/self/fd/1 > /dev/null & head -c 200M /dev/zero"
    cloche.host("bash", "-o", "pipefail", "-c", f"{cloche.path} run sh -c '{script}' | cat > /dev/null")


def test_output_that_term_has_dropped_is_no_success(cloche):
    script = "trap 'exit 0' TERM; echo lost; echo written >&2; read end"
    master, slave = os.openpty()
    termios.tcflow(slave, termios.TCOOFF)
    running = cloche.start("run", "--record=record.json", "sh", "-c", script, stdout=slave)
    running.expect("written", "stderr")
    running.signal(signal.SIGTERM)
    assert running.process.wait(DEADLINE) == 125
    assert cloche.record()["outcome"]["exit_code"] == 0
    os.close(master)
    os.close(slave)
