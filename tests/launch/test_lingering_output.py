"""What is still on its way when the worker's main process ends."""

import pytest

# A launch that waited for its grace period would run into the tests' deadline.
LONG_GRACE = "--grace=1h"
NUMBERS = "".join(f"{number}\n" for number in range(1, 1001))


@pytest.mark.parametrize(
    "filters",
    ["tee log", "sed s/x/y/ | tee log", "sort -n | tee log", "sleep 0.3; tee log", "tac | tac | tee log"],
)
def test_a_filter_gets_to_finish(cloche, profile, filters):
    script = f"exec > >({filters}) 2>&1; seq 1000; exit 3"
    for _ in range(3):
        assert cloche.run(profile, LONG_GRACE, "-C", ".", "bash", "-c", script, status=3).stdout == NUMBERS
        assert (cloche.dir / "log").read_text() == NUMBERS


def test_a_filter_into_a_file_gets_to_finish(cloche, profile):
    cloche.run(profile, LONG_GRACE, "-C", ".", "bash", "-c", "exec > >(gzip >log.gz); seq 1000")
    assert cloche.host("zcat", "log.gz").stdout == NUMBERS


def test_a_filter_that_is_slow_over_each_line_gets_to_its_last(cloche, profile):
    script = "exec > >(while read line; do sleep 0.2; echo $line; done); seq 3"
    assert cloche.run(profile, LONG_GRACE, "bash", "-c", script).stdout == "1\n2\n3\n"


@pytest.mark.parametrize(
    "slow",
    [
        "read line; sleep 0.3; echo $line",
        "read line; sleep 0.3 </dev/null; echo $line",
        "python3 -c 'import time; line = input(); time.sleep(0.15); time.sleep(0.15); print(line)'",
        "perl -e '$_ = <>; select undef, undef, undef, 0.3; print'",
        pytest.param(
            "node -e 'process.stdin.on(`data`, d => setTimeout(() => fs.writeSync(1, d), 300))'",
            marks=pytest.mark.needs("node"),
        ),
    ],
)
@pytest.mark.parametrize("left", ["", "sleep 1000 &"])
def test_a_filter_that_is_slow_over_its_only_line_gets_to_finish(cloche, slow, left):
    assert cloche.run(LONG_GRACE, "bash", "-c", f"exec > >({slow}); {left} echo one").stdout == "one\n"


SLOW_SERVER = """
import socket, time
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
client = server.accept()[0]
line = client.recv(100)
time.sleep(0.3)
client.send(line)
"""


def test_a_filter_that_awaits_an_answer_gets_to_finish(cloche):
    ask = "exec 3<>/dev/tcp/127.0.0.1/$port; cat >&3; read -u 3 answer; echo $answer"
    script = f'read port < <(python3 -c "$0"); exec > >({ask}); echo one'
    assert cloche.run(LONG_GRACE, "bash", "-c", script, SLOW_SERVER).stdout == "one\n"


def test_an_idle_process_does_not_keep_a_filter_from_its_end(cloche, profile):
    script = "exec > >(sort -n); sleep 1000 & seq 1000"
    assert cloche.run(profile, LONG_GRACE, "bash", "-c", script).stdout == NUMBERS


def test_a_filter_on_a_terminal_gets_to_finish(cloche):
    result = cloche.run(LONG_GRACE, "--tty", "bash", "-c", "exec > >(sort -n); seq 1000")
    assert result.stdout == NUMBERS.replace("\n", "\r\n")


@pytest.mark.parametrize(
    "left",
    [
        "sleep 1000",
        "sleep 1000 | cat",
        "while :; do :; done",
        ": | sleep 1000",
        "echo x | sleep 1000",
        "yes | sleep 1000",
        "echo x | (sleep 2h; cat)",
        "echo x | python3 -c 'import signal; signal.pause()'",
        "echo 'while True: import time; time.sleep(0.02)' | python3",
        "echo x | python3 -m http.server 0 -b 127.0.0.1 >/dev/null",
    ],
)
def test_a_process_that_passes_nothing_on_is_not_waited_for(cloche, profile, left):
    assert cloche.sh(f"{left} & echo done", profile, LONG_GRACE).stdout == "done\n"


def test_endless_output_is_ended_after_the_grace_period(cloche, profile):
    script = "yes | cat & sleep 0.1; exit 3"
    cloche.sh(script, profile, "--grace=200ms", "--log-limit=10", status=3)
