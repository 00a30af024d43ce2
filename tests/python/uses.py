"""test_python.py runs each `use_` function in a process of its own, as an ordinary user."""

import asyncio
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import cloche

TOKEN = os.environ["SAMPLE"]
CALCULATOR = """
import json, os
with open(3) as requests, open(4, "w", buffering=1) as answers:
    for request in map(json.loads, requests):
        if request["method"] == "crash":
            raise SystemExit("crashing")
        if request["method"] == "garble":
            print("nonsense", file=answers)
        denial = {"ok": False, "error": {"code": "no", "message": "no"}}
        answer = denial if request["method"] == "deny" else {"ok": True}
        print(json.dumps({**request, "protocol": 1, "token": os.getenv("TOKEN"), **answer}), file=answers)
"""


def sh(script):
    return ["sh", "-c", script]


@contextmanager
def raises(kind: type[BaseException], words: str = "") -> Iterator[list[BaseException]]:
    caught: list[BaseException] = []
    try:
        yield caught
    except kind as error:
        assert words in str(error), error
        caught.append(error)
    assert caught, f"no {kind.__name__}"


def children():
    return [
        pid for task in Path("/proc/self/task").iterdir() for pid in (task / "children").read_text().split()
    ]


def use_run():
    result = cloche.run(
        sh('cat; echo "$TOKEN $A"; echo oops >&2; exit 3'),
        secrets={"TOKEN": TOKEN},
        env={"A": 1},
        input=b"\xff\n",
        timeout=30,
    )
    assert (result.returncode, result.stdout, result.stderr) == (3, b"\xff\n[REDACTED] 1\n", b"oops\n")
    assert (result.reason, result.limit, result.record) == ("exited", None, None) and result.wall_ns > 0
    assert cloche.run("cat", input="é", text=True, capture_output=True).stdout == "é"
    assert cloche.run(sh("kill -USR1 $$")).returncode == -signal.SIGUSR1


def use_large_streams():
    data = b"0123456789abcde\n" * 500_000
    assert cloche.run("cat", input=data).stdout == data
    assert cloche.run("cat", input=data, log_limit=16).stdout.startswith(data[:16])
    assert len(cloche.run("cat", input=data, log_limit=16).stdout) < 200


def use_keywords():
    Path("a.txt").write_text("a")
    Path("b.txt").write_text("b")
    result = cloche.run(
        sh("cat *.txt; umask"),
        workspace=Path("."),
        mask=["a.txt"],
        umask=0o27,
        timeout=timedelta(minutes=1),
        grace=0.5,
        no_tty=True,
        tty=False,
        memory=None,
        record=True,
        inputs=["b.txt"],
    )
    assert result.stdout == b"b0027\n"
    assert result.record and result.record["launch"]["limits"] == {"timeout_ms": 60000, "grace_ms": 500}
    command = [os.environ["CLOCHE"], "plan", "--memory=1G", "--secret=TOKEN", "true"]
    assert cloche.plan("true", memory="1G", secrets={"TOKEN": TOKEN}) == json.loads(
        subprocess.check_output(command)
    )


def use_keywords_as_subprocess_has_them():
    timeouts: list[float | timedelta] = [0, -0.5, timedelta(0)]
    for timeout in timeouts:
        with raises(cloche.TimeoutExpired):
            cloche.run(["sleep", "99"], timeout=timeout)
    processors = os.sched_getaffinity(0)
    assert int(cloche.run("nproc", cpus=processors).stdout) == len(processors)
    with raises(TypeError):
        cloche.run("cat", input=5)  # type: ignore[call-overload]
    with raises(TypeError, "open file"):
        cloche.run("true", stdout="out")  # type: ignore[call-overload]
    with raises(TypeError, "inputs"):
        cloche.Sandbox(input=".")  # type: ignore[call-arg]
    assert cloche.plan("cat", input=".", text=True, check=True, secret="UNSET") == cloche.plan(
        "cat", secrets={"UNSET": TOKEN}
    )


def use_every_option_by_its_type():
    """A new row in the table of settings needs its line in _options.py."""
    table = {name.decode().replace("-", "_") for name in cloche._spec._OPTIONS}
    typed = {*cloche.Options.__annotations__, *cloche.SessionOptions.__annotations__}
    assert table - typed == {"protocol"}
    assert typed - table == {"secrets", "inputs", "stdout", "stderr", "check", "capture_output"}


def use_a_python_built_for_an_old_libc():
    for name in "memfd_create", "eventfd":
        vars(os).pop(name, None)
    assert cloche.run(["echo", "a"]).stdout == b"a\n"


def use_secret_options():
    Path("token").write_text(TOKEN)
    Path("keys.env").write_text(f"A={TOKEN}\n")
    Path("launch.json").write_text('{"program": "printenv", "args": ["K"], "env": {"K": "{secret}"}}')
    for script, options in [
        ("echo $A; cat token", {"secret": "A=file:token", "workspace": "."}),
        ("echo $A", {"secrets_file": "keys.env"}),
        ("cat $A; echo", {"secret_as_file": "A", "secrets": {"A": TOKEN.encode()}}),
    ]:
        assert cloche.run(sh(script), **options).stdout == b"[REDACTED]\n"  # type: ignore[arg-type]
    assert cloche.run([], spec="launch.json", secrets={"K": TOKEN}).stdout == b"[REDACTED]\n"


def use_files():
    Path("in").write_text("text\n")
    with open("in") as source, open("out", "w") as sink:
        result = cloche.run(sh("cat; echo more >&2"), stdin=source, stdout=sink, stderr=subprocess.STDOUT)
    assert (result.stdout, Path("out").read_text()) == (b"", "text\nmore\n")
    assert cloche.run(sh("echo a; echo b >&2; echo c"), stderr=subprocess.STDOUT).stdout == b"a\nb\nc\n"
    assert cloche.run(sh("echo a; echo b >&2"), stdout=subprocess.DEVNULL).stderr == b"b\n"


def use_measures():
    Path("in").write_text("text\n")
    options: cloche.Options = {
        "stdin": Path("in"),
        "rlimit": {"nofile": 50},
        "output_limit": 100,
        "record": True,
    }
    result = cloche.run(sh("cat; ulimit -n"), text=True, **options)
    assert (
        result.stdout == "text\n50\n" and result.peak_memory_bytes and result.peak_processes and result.record
    )
    assert cloche.run("true").peak_memory_bytes is None
    assert result.record["identity"] == cloche.plan(sh("cat; ulimit -n"), **options)["identity"]
    with raises(cloche.CalledProcessError, "limit: output-limit"):
        cloche.run(["seq", "9999"], output_limit="1K", check=True)
    with raises(cloche.RefusedError, "either input, or a file"):
        cloche.run("cat", stdin="in", input="more")


def use_errors():
    with raises(cloche.RefusedError, "did you mean --timeout"):
        cloche.run("true", timeuot=1)  # type: ignore[call-overload]
    with raises(cloche.RefusedError, "NUL"):
        cloche.run("true", workspace=".\0/other")
    with raises(TypeError, "mask"):
        cloche.run("true", mask=[object()])  # type: ignore[list-item]
    with raises(cloche.NotFoundError) as caught:
        cloche.run("no-such-program")
    assert isinstance(caught[0], cloche.Error) and caught[0].status == 127
    with raises(subprocess.CalledProcessError, "status 4") as caught:
        cloche.run(sh("echo x; exit 4"), check=True)
    assert pickle.loads(pickle.dumps(caught[0])).stdout == b"x\n"
    with raises(subprocess.TimeoutExpired) as caught:
        cloche.run(["sleep", "99"], timeout=0.01)
    assert pickle.loads(pickle.dumps(caught[0])).result.reason == "timeout"
    assert cloche.run(["head", "-c9999", "/dev/zero"], check=True).returncode == 0


def use_tracebacks():
    secrets = {"TOKEN": TOKEN}
    for attempt in [
        lambda: cloche.run("true", secrets=secrets, memory="much"),
        lambda: cloche.run("true", secrets={**secrets, "not a name": TOKEN}),
        lambda: cloche.run("true", secrets={"A": TOKEN + "\ud800"}),
        lambda: cloche.run("true", secrets=[TOKEN]),  # type: ignore[call-overload]
        lambda: cloche.run(sh("echo $TOKEN; false"), secrets=secrets, check=True),
        lambda: asyncio.run(cloche.run_async("no-such-program", secrets=secrets)),
        lambda: cloche.Sandbox(secrets=secrets, workspace="missing"),
        lambda: cloche.Session("false", secrets=secrets).request("any"),
        lambda: cloche.Redactor(secrets=secrets).write(TOKEN),  # type: ignore[arg-type]
    ]:
        with raises(Exception) as caught:
            attempt()
        error = caught[0]
        frames = error.__traceback__
        while frames and not frames.tb_frame.f_globals["__name__"].startswith("cloche"):
            frames = frames.tb_next
        assert frames
        text = "".join(traceback.TracebackException(type(error), error, frames, capture_locals=True).format())
        assert TOKEN not in text + repr(error), text
    with cloche.Sandbox(secrets=secrets) as box:
        assert TOKEN not in repr(vars(box)) + repr(box.exec(sh("echo $TOKEN")))


def use_streaming():
    os.mkfifo("gate")
    with cloche.spawn(
        sh("echo $T; read x <gate; seq 50000; printf end"),
        write="gate",
        workspace=".",
        secrets={"T": TOKEN},
        text=True,
    ) as worker:
        lines = iter(worker)
        assert next(lines) == "[REDACTED]\n"
        Path("gate").write_text("go\n")
        assert next(lines) == "1\n"
        assert worker.wait().stdout == "".join(f"{number}\n" for number in range(2, 50001)) + "end"
    with raises(cloche.CalledProcessError):
        list(cloche.spawn(sh("echo a; false"), check=True))
    with cloche.spawn(sh("trap 'exit 0' TERM; echo up; sleep 99 & wait")) as other:
        next(iter(other))
        other.terminate()
        assert other.wait().reason == "cancelled"
    other.terminate()


def use_sandbox():
    with cloche.Sandbox(secrets={"TOKEN": TOKEN}) as box:
        box.exec(sh("echo $TOKEN >/tmp/kept"), check=True)
        assert box.exec(["cat", "/tmp/kept"], text=True).stdout == "[REDACTED]\n"
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(lambda n: box.exec(sh(f"exit {n}")).returncode, range(40))) == list(
                range(40)
            )
        for options in {"read": "/etc"}, {"secrets": {"OTHER": TOKEN}}:
            with raises(cloche.RefusedError):
                box.exec("true", **options)  # type: ignore[arg-type]
    with raises(cloche.RefusedError, "closed"):
        box.exec("true")


def use_notices():
    with cloche.Sandbox(allow_host="a.example.org", quiet_host="b.example.org") as box:
        assert box.exec(["getent", "hosts", "b.example.org", "c.example.org"]).returncode
        deadline = time.monotonic() + 30
        while not (notices := box.notices()):
            assert time.monotonic() < deadline
        assert len(notices) == 1 and "--allow-host c.example.org" in notices[0]
        assert box.notices() == []


def use_pool():
    with cloche.Pool() as pool:
        for _ in range(5):
            assert (
                pool.run(sh("ls /tmp; touch /tmp/left; echo $T"), secrets={"T": TOKEN}).stdout
                == b"[REDACTED]\n"
            )


def use_session():
    with cloche.Session(["python3", "-c", CALCULATOR], secrets={"TOKEN": TOKEN}) as session:
        answer = session.request("echo", text="é", self=1)
        assert (answer["text"], answer["token"]) == ("é", "[REDACTED]")
        assert not session.request("deny")["ok"]
        with raises(cloche.RefusedError):
            session.request("echo", id=1)
        assert session.shutdown().returncode == 0
    for method, kind in ("garble", cloche.ProtocolError), ("crash", cloche.WorkerError):
        with cloche.Session(["python3", "-c", CALCULATOR]) as session, raises(kind):
            session.request(method)
    assert session.result and "crashing" in session.result.stderr


def use_stages():
    for name in "a", "b":
        Path(name).write_text("old\n")
    cloche.run(sh("echo new >a; echo new >b"), workspace=".", stage="try", check=True)
    stage = cloche.Stage("try")
    assert [each["name"] for each in cloche.stages()] == ["try"]
    assert b"-old\n+new\n" in stage.diff("a") and b"a/b" not in stage.diff("a")
    assert b"+new" not in stage.diff(stat=True) and stage.changes()
    Path("b").write_text("the host's\n")
    with raises(cloche.Error) as caught:
        stage.apply()
    assert isinstance(caught[0], cloche.Error) and re.search(r"\bb\b", caught[0].output)
    stage.apply(Path("a"))
    assert (Path("a").read_text(), Path("b").read_text()) == ("new\n", "the host's\n")
    stage.remove()
    assert cloche.stages() == []


def use_redactor():
    with cloche.Redactor(secrets={"TOKEN": TOKEN}) as redactor:
        pieces = [redactor.write(bytes([byte])) for byte in f"a {TOKEN} b".encode()]
        assert b"".join(pieces) + redactor.finish() == b"a [REDACTED] b"


def use_asyncio():
    async def main():
        os.mkfifo("gate")
        both = [
            cloche.run_async(sh(script), workspace=".", write="gate")
            for script in ["cat gate", "echo met >gate"]
        ]
        assert (await asyncio.gather(*both))[0].stdout == b"met\n"
        async with cloche.Sandbox() as box:
            assert (await box.exec_async(["echo", "a"], text=True)).stdout == "a\n"
            async with await box.spawn_async(["seq", "3"]) as worker:
                assert [line async for line in worker] == [b"1\n", b"2\n", b"3\n"]
        async with cloche.Session(["python3", "-c", CALCULATOR]) as session:
            assert (await session.request_async("echo", a=1))["a"] == 1
            assert (await session.shutdown_async()).returncode == 0

    asyncio.run(main())


def use_cancelling():
    async def main():
        for turns in range(30):
            task = asyncio.create_task(cloche.run_async(["sleep", "99"]))
            for _ in range(turns * turns):
                await asyncio.sleep(0)
            task.cancel()
            with raises(asyncio.CancelledError):
                await task
            assert not children()

    asyncio.run(main())


def use_one_worker_from_two_tasks():
    async def main():
        worker = await cloche.spawn_async(["sleep", "99"])
        first = asyncio.create_task(worker.wait_async())
        await asyncio.sleep(0)
        with raises(cloche.RefusedError, "already waiting"):
            await worker.wait_async()
        worker.close()
        # This one gets the numbers of the closed worker's descriptors.
        assert (await cloche.spawn(["echo", "a"]).wait_async()).stdout == b"a\n"
        with raises(cloche.RefusedError, "closed"):
            await first

    asyncio.run(main())


def use_interrupting():
    """The other thread can only run while the wait has released the GIL."""
    os.mkfifo("gate")

    def interrupt():
        Path("gate").read_text()
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with raises(KeyboardInterrupt):
        cloche.run(sh("echo >gate; sleep 99"), workspace=".", write="gate")
    assert not children()


def use_forking():
    with cloche.Sandbox() as box:
        if not os.fork():
            box.close()
            os._exit(0)
        os.wait()
        box.exec("true", check=True)


def use_and_leave_nothing():
    before = os.listdir("/proc/self/fd")
    for _ in range(20):
        cloche.run("true")
        cloche.spawn(["sleep", "99"])
        with raises(cloche.RefusedError):
            cloche.spawn("true", workspace="missing")
    assert os.listdir("/proc/self/fd") == before and not children()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
