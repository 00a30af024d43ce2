"""`cloche session`: the protocol, its filter, and workers that misbehave."""

import fcntl
import json
import os
import signal
import subprocess
import time

import pytest

from support.processes import descendants, is_running, wait_until
from support.protocol import worker

ASK = '{"method": "ask"}\n'
MIB = 2**20
SECRET = "hunter2-très-secret"


def session(cloche, program, *options, input=ASK, **arguments):
    return cloche("session", *options, "--", "python3", "-S", "-c", program, input=input, **arguments)


def filtered(cloche, members, *secrets):
    """What comes out when the worker writes these members, verbatim, behind the envelope."""
    program = worker(ask="""send('{"id":"1","ok":true,%s}\\n' % request["members"])""")
    values = {f"S{number}": secret for number, secret in enumerate(secrets)}
    options = [f"--secret={name}" for name in values]
    request = json.dumps({"method": "ask", "members": members})
    answer = session(cloche, program, *options, input=request, env=values).stdout
    return answer.removeprefix('{"id":"1","ok":true,').removesuffix("}\n")


@pytest.mark.both_users
@pytest.mark.parametrize("profile", ["governed", "strict", "restricted", "trusted"])
def test_conversation(cloche, profile):
    program = worker(ask="print('noise'); reply(seen=seen)", shutdown="print('bye'); reply(); exit(3)")
    result = session(cloche, program, "--profile", profile, input=ASK * 2, status=3)
    first, second = map(json.loads, result.stdout.splitlines())
    assert (first["id"], second["id"]) == ("1", "2")
    assert second["seen"] == [
        {"id": "0", "method": "hello", "protocols": [1], "role": "worker"},
        {"id": "1", "method": "ask"},
        {"id": "2", "method": "ask"},
    ]
    assert result.stderr == "noise\nnoise\nbye\n"


def test_descriptors_and_record(cloche):
    program = worker(
        ask="""
        names = "CLOCHE_PROTOCOL_READ_FD", "CLOCHE_PROTOCOL_WRITE_FD"
        is_null = os.path.samestat(os.fstat(0), os.stat("/dev/null"))
        reply(fds=[os.environ[name] for name in names], input=is_null)"""
    )
    answer = json.loads(session(cloche, program, "--record", "record.json").stdout)
    assert (answer["fds"], answer["input"]) == (["3", "4"], True)
    assert "CLOCHE_PROTOCOL_READ_FD" not in cloche.record()["worker_environment"]["environment_variables"]


def test_error_answer_leaves_the_session_usable(cloche):
    program = worker(ask="reply(ok=False, error={'code': 'no', 'message': 'not now'})")
    answers = session(cloche, program, input=ASK + '{"method": "other"}').stdout.splitlines()
    assert [json.loads(answer)["ok"] for answer in answers] == [False, True]


def test_requests_as_editors_save_them(cloche):
    text = '\ufeff{"method": "ask", "n": 18446744073709551615}\r\n\r\n  {"method": "ask", "n": 0.1}'
    answers = session(cloche, worker(ask="reply(n=request['n'])"), input=text).stdout.splitlines()
    assert [answer.rpartition(" ")[2] for answer in answers] == ["18446744073709551615}", "0.1}"]


@pytest.mark.parametrize(
    "line, cause",
    [
        ("{", "ends too early"),
        ("[]", "not a JSON object"),
        ("{}", 'needs a "method"'),
        ('{"method": "a", "id": "7"}', 'has an "id"'),
        ('{"method": "shutdown"}', "hello and shutdown itself"),
        pytest.param(json.dumps({"method": "a" * MIB}), "limit of 1 MiB", id="long"),
    ],
)
def test_bad_request_ends_the_worker_in_order(cloche, line, cause):
    result = session(cloche, worker(shutdown="print('bye'); reply()"), input=f"{ASK}{line}\n", status=125)
    assert len(result.stdout.splitlines()) == 1
    assert result.stderr.startswith("bye\ncloche: line 2") and cause in result.stderr


def test_lines_of_exactly_the_limit(cloche):
    request = '{"method":"ask","a":"%s"}' % ("a" * (MIB - 32))
    program = worker(ask="""send('{"id":"1","ok":true'.ljust(2**20 - 1) + "}\\n")""")
    assert len(session(cloche, program, input=request).stdout) == MIB + 1


def test_output_flows_during_and_between_requests(cloche):
    program = worker(ask="os.write(1, b'x' * 2**20); reply(); os.write(1, b'y' * 2**20 + b'done')")
    running = cloche.start("session", "python3", "-c", program)
    running.send(ASK)
    running.expect("done", "stderr")
    assert len(running.wait().stderr) == 2 * MIB + 4


@pytest.mark.parametrize(
    "members, expected",
    [
        (f'"a":"<{SECRET}>"', '"a":"<[REDACTED]>"'),
        ('"a":["\\u0068unter2-tr\\u00e8s-secret\\u0000\\""]', '"a":["[REDACTED]\\u0000\\""]'),
        (f'"{SECRET}":1', '"[REDACTED]":1'),
        (f'"protocol":"{SECRET}","a":{{"id":"{SECRET}"}}', '"protocol":"[REDACTED]","a":{"id":"[REDACTED]"}'),
        (f'"a":[true,null,"\\\\", -0.10,1E2,"{SECRET}"]', '"a":[true,null,"\\\\", -0.10,1E2,"[REDACTED]"]'),
        (
            f'"{SECRET}":1,"[REDACTED]#2":2,"987654321":3',
            '"[REDACTED]":1,"[REDACTED]#2":2,"[REDACTED]#3":3',
        ),
        (
            '"a":[987654321,-0.9987654321,9.87654321e8,765432]',
            '"a":["[REDACTED]","[REDACTED]","[REDACTED]",765432]',
        ),
        ('"a":9.87654321e8', '"a":"[REDACTED]"'),
        ('"a":9999999999999999999987654321', '"a":"[REDACTED]"'),
        ('"a":"back\\nslash"', '"a":"[REDACTED]"'),
    ],
)
def test_filter(cloche, members, expected):
    assert filtered(cloche, members, SECRET, "987654321", "back\\nslash") == expected


@pytest.mark.parametrize("secret", ['{"user": "bob", "pin": [49, 38]}', "[49, 38, 17, 201]"])
def test_secret_that_is_json_itself(cloche, secret):
    members = '"a":[{},true,{"b":%s,"c":"]"}],"d":[49]'
    assert filtered(cloche, members % secret, secret) == members % '"[REDACTED]"'


def test_secret_at_any_place_in_a_long_answer(cloche):
    members = '"a":[%s]' % ",".join(
        f'"{"x" * (size % 61)}",' * (size % 97) + f'"{SECRET}",987654321' for size in range(300)
    )
    expected = members.replace(SECRET, "[REDACTED]").replace("987654321", '"[REDACTED]"')
    assert filtered(cloche, members, SECRET, "987654321") == expected


def test_secret_that_is_part_of_a_character(cloche):
    assert filtered(cloche, '"a":"é"', "\udca9") == '"a":"?[REDACTED]"'


@pytest.mark.parametrize("secret", ["0", "1", "ok", "id", "true", "protocol", "error", "code", "e", '"'])
def test_short_secret_breaks_no_envelope(cloche, secret):
    program = worker(ask="reply(ok=False, error={'code': os.environ['S'], 'message': ''}, n=1000000)")
    cloche.write("worker.py", program)
    result = cloche("session", "-C.", "--secret=S", "python3", "worker.py", input=ASK, env={"S": secret})
    error = {"code": "[REDACTED]", "message": ""}
    assert json.loads(result.stdout) == {"id": "1", "ok": False, "error": error, "n": 1000000}


def test_imported_value_that_looks_secret(cloche):
    program = worker(ask="reply(a=int(os.environ['API_TOKEN']))")
    result = session(cloche, program, "-eAPI_TOKEN", "--secret=S", env={"API_TOKEN": "987654321", "S": "0"})
    assert json.loads(result.stdout)["a"] == "[REDACTED]"


BREACHES = {
    "send('nonsense\\n')": "not valid JSON",
    "send('\\n')": "ends too early",
    "send('[]\\n')": "not a JSON object",
    "send(b'\"\\xff\"\\n')": "not UTF-8",
    """send('{"id":"1","ok":true,"ok":true}\\n')""": "stands twice",
    "reply(a=json.loads('[' * 200 + ']' * 200))": "nested deeper",
    """send('{"id":"1","ok":true\\0}\\n')""": "NUL byte",
    "reply(id=1)": '"id"',
    "reply(id='2')": '"id"',
    "reply(ok=1)": '"ok"',
    "reply(ok=False)": '"error"',
    """send('{"id":"1","ok":true}\\n' * 2)""": "answered twice",
    "reply(a='a' * 2**20)": "limit of 1 MiB",
    "while True: send('a' * 2**16)": "limit of 1 MiB",
}


@pytest.mark.parametrize("handler, cause", BREACHES.items())
def test_breach(cloche, handler, cause):
    result = session(cloche, worker(ask=handler), "--profile=trusted", status=125)
    assert result.stdout == "" and "broke the protocol" in result.stderr and cause in result.stderr
    assert list(cloche.tmp.iterdir()) == []


def test_breaches_are_alike_with_secrets(cloche):
    results = [
        session(cloche, worker(ask=each), "--secret=S", env={"S": SECRET}, status=125) for each in BREACHES
    ]
    assert len({result.stderr for result in results}) == 1


@pytest.mark.parametrize(
    "handlers, status, cause",
    [
        ({"hello": "reply(protocol=2)"}, 125, '"protocol": 1'),
        ({"hello": "reply(ok=False, error={'code': 'old', 'message': 'too new'})"}, 125, "old: too new"),
        ({"hello": "exit(0)"}, 125, "no answer to hello: the worker exited with status 0"),
        ({"ask": "send('{\"id\"'); exit(7)"}, 7, "no answer: the worker exited with status 7"),
        ({"ask": "os.kill(os.getpid(), 9)"}, 137, "signal 9"),
        ({"ask": "os.close(4); hang()"}, 125, "closed descriptor"),
        ({"hello": "os.close(3); reply(protocol=1); hang()"}, 125, "closed descriptor"),
        ({"shutdown": "reply(); reply()"}, 125, "answered twice"),
        ({"shutdown": "reply(); hang()"}, 124, "did not exit after shutdown"),
    ],
)
def test_worker_that_lets_down(cloche, handlers, status, cause):
    result = session(cloche, worker(**handlers), "--grace=100ms", "--record=record.json", status=status)
    assert cause in result.stderr
    assert cloche.record()["outcome"]["reason"] != "launch_failed"


@pytest.mark.parametrize(
    "script",
    [
        "sleep 300",
        "yes >/dev/stderr",
        "while :; do printf ' ' >&4; sleep 0.01; done",
        # It never reads, so the long request cannot be sent.
        """read line <&3; echo '{"id":"0","ok":true,"protocol":1}' >&4; trap '' TERM; sleep 300""",
    ],
)
def test_request_timeout(cloche, script):
    options = "--request-timeout=300ms", "--grace=10ms", "--log-limit=0"
    request = json.dumps({"method": "a" * 500_000})
    assert "in time" in cloche("session", *options, "sh", "-c", script, input=request, status=124).stderr


def test_worker_may_exit_at_shutdown_without_answering(cloche):
    assert session(cloche, worker(shutdown="exit(0)")).stderr == ""


def test_missing_program(cloche):
    assert "not found" in cloche.refused("session", "no-such-program", status=127)


def test_worker_that_dies_between_requests(cloche):
    running = cloche.start("session", "python3", "-c", worker(hello="reply(protocol=1); exit(5)"))
    running.expect("exited with status 5", "stderr")
    running.wait(5)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_leaves_nothing_behind(cloche, number):
    running = cloche.start("session", "--profile=trusted", "python3", "-c", worker(ask="hang()"))
    running.send(ASK)
    running.expect("hanging", "stderr")
    tree = descendants(running.pid)
    running.signal(number)
    running.wait(128 + number)
    assert tree and not any(map(is_running, tree)) and list(cloche.tmp.iterdir()) == []


def test_a_session_keeps_the_c_locale(cloche):
    program = worker(ask="reply(locale=[os.environ[name] for name in ('LANG', 'LC_ALL')])")
    assert json.loads(session(cloche, program).stdout)["locale"] == ["C", "C"]
    assert json.loads(session(cloche, program, "-e", "LANG=C.UTF-8").stdout)["locale"] == ["C.UTF-8"] * 2


@pytest.mark.slow
def test_a_late_reader_of_the_output_is_no_late_exit(cloche):
    """The pipe is full, and is read only after the second that the worker has to exit."""
    reader, writer = os.pipe()
    size = os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 2**20)))
    program = worker(shutdown="os.write(2, b'last'); Path('leaving').touch(); reply()")
    running = cloche.start(
        "session", "-C.", "--grace=0", "python3", "-c", program, stdin=subprocess.DEVNULL, stderr=writer
    )
    os.close(writer)
    wait_until((cloche.dir / "leaving").exists, "the worker is shut down")
    time.sleep(1.5)
    with open(reader, "rb") as output:
        assert output.read()[size:] == b"last"
    running.wait()
