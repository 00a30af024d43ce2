"""The wrapper and the killer: which pair is used, and that it works wherever it lies."""

import json
import signal

import pytest

SANDBOXES = ["governed", "strict", "restricted"]
WORKER = ["sh", "-c", 'trap "echo killer; exit" USR1; echo ready; sleep 60 & wait']


def wrapper(cloche, name):
    return cloche.write(f"helpers/{name}", f'#!/bin/sh\necho {name} "$1"\nexec "$@"\n', 0o755)


def killer(cloche, action='kill -USR1 "-$1"'):
    """It acts only with the right signal and without the worker's variables."""
    return cloche.write("helpers/killer", f'#!/bin/sh\ntest "$2$HOME" = TERM && {action}\n', 0o755)


def cancel(cloche, *options, status, **more):
    running = cloche.start("run", *options, **more)
    running.expect("ready\n")
    running.signal(signal.SIGTERM)
    return running.wait(status).stdout


@pytest.mark.both_users
@pytest.mark.parametrize("profile", SANDBOXES)
def test_helpers_work_below_a_mask_and_through_links(cloche, profile):
    links = cloche.mkdir(cloche.home / "links")
    for helper in wrapper(cloche, "wrapper"), killer(cloche):
        (links / helper.name).symlink_to(helper)
    cloche.write("helpers/sibling")
    cloche.write(links / "sibling")
    options = ["-C", ".", "--profile", profile, "--mask", "helpers", "--mask", links]
    options += ["--exec-wrapper", links / "wrapper", "--exec-killer", links / "killer"]
    search = f"find helpers {links} -name sibling -o -type f -writable"
    assert cloche.sh(search, *options).stdout == "wrapper /usr/bin/sh\n"
    assert cancel(cloche, *options, *WORKER, status=None).endswith("ready\nkiller\n")


@pytest.mark.parametrize("profile", [*SANDBOXES, "trusted"])
def test_a_time_out_goes_through_the_ambient_killer(cloche, profile):
    patient = cloche.write("wrapper", "#!/bin/sh\nexec sleep 60\n", 0o755)
    env = {"CLOCHE_EXEC_WRAPPER": patient, "CLOCHE_EXEC_KILLER": killer(cloche, 'kill -ALRM "$1"')}
    cloche.run("--profile", profile, "--timeout=10ms", "--record=record.json", "true", env=env, status=124)
    assert cloche.record()["outcome"]["signal"] == signal.SIGALRM


@pytest.mark.parametrize("action", ["exit 1", "exec sleep 60"])
def test_a_killer_that_fails_or_stalls_is_passed_over(cloche, action):
    options = ["--exec-wrapper", wrapper(cloche, "wrapper"), "--exec-killer", killer(cloche, action)]
    assert cancel(cloche, *options, *WORKER, status=143).endswith("ready\n")


def test_without_a_wrapper_the_killer_is_unused(cloche):
    assert cancel(cloche, "--exec-killer", killer(cloche), *WORKER, status=143) == "ready\n"


@pytest.mark.parametrize(
    ("options", "given", "used"),
    [
        ([], None, "ambient"),
        (["--no-exec"], None, None),
        ([], {}, None),
        (["--exec-wrapper", "option"], None, "option"),
        (["--exec-killer", "option"], None, None),
        ([], {"wrapper": "file"}, "file"),
        (["--exec-wrapper", "option"], {"wrapper": "file"}, "option"),
        (["--no-exec"], {"wrapper": "file"}, None),
    ],
)
def test_precedence(cloche, options, given, used):
    env = {"CLOCHE_EXEC_WRAPPER": wrapper(cloche, "ambient"), "CLOCHE_EXEC_KILLER": killer(cloche)}
    options = [word if word.startswith("-") else wrapper(cloche, word) for word in options]
    if given is not None:
        pair = {role: str(wrapper(cloche, name)) for role, name in given.items()}
        options += ["--spec", cloche.write("launch.json", json.dumps({"exec": pair}))]
    assert cloche.run(*options, "true", env=env).stdout == (f"{used} /usr/bin/true\n" if used else "")
    planned = cloche.plan(*options, "true", env=env)["launch"]["exec"]
    assert bool(planned.get("killer")) == (used == "ambient")


@pytest.mark.parametrize("ambient", [False, True])
@pytest.mark.parametrize("role", ["wrapper", "killer"])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("relative", "absolute"),
        ("helpers", "regular file"),
        ("link", "regular file"),
        ("absent", "No such file"),
    ],
)
def test_a_bad_helper_is_refused_before_anything_exists(cloche, ambient, role, name, cause):
    pair = {"wrapper": wrapper(cloche, "wrapper"), "killer": killer(cloche)}
    (cloche.dir / "link").symlink_to("helpers")
    pair[role] = "helpers/wrapper" if name == "relative" else cloche.dir / name
    options = [] if ambient else [f"--exec-{key}={path}" for key, path in pair.items()]
    env = {f"CLOCHE_EXEC_{key.upper()}": path for key, path in pair.items() if ambient}
    message = cloche.refused(
        "run", *options, "--private-root", cloche.tmp, "--record=record", "true", env=env
    )
    assert cause in message and role in message
    assert not (cloche.dir / "record").exists()
    assert cause in cloche("doctor", *options, env=env, status=125).stdout


HOST = """
import ctypes, json, os, sys
library = ctypes.CDLL(sys.argv[1])
library.cloche_spec_new.restype = ctypes.c_void_p
spec, worker, findings = ctypes.c_void_p(library.cloche_spec_new()), ctypes.c_void_p(), ctypes.c_char_p()
error = ctypes.create_string_buffer(1024)
assert library.cloche_spec_command(spec, (ctypes.c_char_p * 2)(b"true", None), error) == 0
assert library.cloche_spec_connect(spec, 1, 1, error) == 0

def launch(wrapper):
    os.environ["CLOCHE_EXEC_WRAPPER"] = wrapper
    assert library.cloche_spawn(spec, None, ctypes.byref(worker), error) == 0
    os.environ["CLOCHE_EXEC_WRAPPER"] = "relative"
    assert library.cloche_wait(worker, error) == 0
    assert library.cloche_doctor(spec, None, ctypes.byref(findings), error) == 0
    print(json.loads(findings.value)["ok"], flush=True)

launch(sys.argv[2])
launch(sys.argv[3])
assert library.cloche_spec_set(spec, b"no-exec", None, error) == 0
launch(sys.argv[2])
"""


def test_the_library_reads_the_ambient_pair_as_each_worker_starts(cloche, sanitized):
    if sanitized:
        pytest.skip("Python cannot load a library that was built with ASan")
    wrappers = wrapper(cloche, "first"), wrapper(cloche, "second")
    lines = cloche.host("python3", "-c", HOST, cloche.build / "libcloche.so", *wrappers).stdout.splitlines()
    assert lines == ["first /usr/bin/true", "False", "second /usr/bin/true", "False", "True"]
