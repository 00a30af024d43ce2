"""How secrets get to a worker, and where they never appear."""

import os
import uuid

import pytest
from support.launches import HIDDEN, TOKEN, delivered, worker_variables
from support.processes import descendants, scan_proc


@pytest.mark.both_users
@pytest.mark.parametrize("binding", ["TOKEN", "TOKEN=env:OTHER", "TOKEN=file:token.txt", "TOKEN=fd:0"])
def test_each_source_reaches_the_worker_and_not_its_output(cloche, profile, binding):
    cloche.write("token.txt", TOKEN + "\n", 0o600)
    options = {"env": {"TOKEN" if binding == "TOKEN" else "OTHER": TOKEN}, "input": TOKEN + "\n"}
    assert delivered(cloche, "TOKEN", profile, "--secret", binding, **options) == TOKEN.encode()
    result = cloche.sh('echo "<$TOKEN>"; echo "$TOKEN$OTHER" >&2', profile, "--secret", binding, **options)
    assert (result.stdout, result.stderr) == (f"<{HIDDEN}>\n", f"{HIDDEN}\n")


def test_a_secret_comes_from_process_substitution_and_its_descriptor_stays_behind(cloche, profile):
    launch = f"""{cloche.path} run {profile} --secret A=fd:5 --secret B=file:<(echo "$T"b) \
        -- sh -c 'echo "$A" "$B"; ls /proc/$$/fd; true' 5< <(echo a"$T")"""
    assert cloche.host("bash", "-c", launch, env={"T": TOKEN}).stdout.split() == [
        HIDDEN,
        HIDDEN,
        "0",
        "1",
        "2",
    ]


@pytest.mark.parametrize(
    "content, value",
    [
        (b"token", b"token"),
        (b"token\n", b"token"),
        (b"token\r\n", b"token"),
        (b"token\n\n", b"token"),
        (b"\r\n \r\ntoken\r\n\t\r\n\r\n", b"token"),
        (b" made-up-token-4711 \t\n", b"made-up-token-4711"),
        (b" token \n", b" token "),
        (b"one\ntwo\n", b"one\ntwo\n"),
        (b"one\r\ntwo\r\n", b"one\r\ntwo\r\n"),
        (b"\xff\x01token\n", b"\xff\x01token"),
    ],
)
def test_only_a_one_line_file_loses_its_line_ending(cloche, content, value):
    cloche.write("token.txt", content)
    assert delivered(cloche, "A", "--secret", "A=file:token.txt") == value
    assert delivered(cloche, "A", "--secret", "A=fd:0", input=content) == value


@pytest.mark.parametrize("value", ["token\n", "{worker}/a", "{secret}"])
def test_a_secret_from_the_environment_is_taken_as_it_is(cloche, value):
    assert delivered(cloche, "A", "--secret", "A", env={"A": value}) == value.encode()


def test_a_channel_may_be_declared_with_e(cloche):
    assert delivered(cloche, "A", "-e", "A={secret}", "--secret", "A", env={"A": TOKEN}) == TOKEN.encode()


def test_relative_paths_start_at_the_callers_directory(cloche):
    cloche.write("token.txt", TOKEN)
    cloche.write("project/token.txt", "the wrong one")
    assert delivered(cloche, "A", "-C", "project", "--secret", "A=file:token.txt") == TOKEN.encode()


@pytest.mark.both_users
def test_a_secret_as_a_file_is_private_and_hidden(cloche, profile):
    key = os.fsencode(TOKEN) + b"\n\xff second line\n"
    cloche.write("key", key)
    script = 'stat -c "%a %u %s" "$KEY"; echo "${KEY#$XDG_RUNTIME_DIR/}"; cat "$KEY"'
    lines = cloche.sh(script, profile, "--secret-as-file", "KEY=file:key", umask=0o777).stdout.splitlines()
    assert lines[0] == f"600 {cloche.user.uid} {len(key)}"
    assert not lines[1].startswith("/")
    assert lines[2:] == [HIDDEN]
    assert list(cloche.tmp.iterdir()) == []


def test_a_secret_as_a_file_may_be_too_large_for_a_variable(cloche, profile):
    cloche.write("key", os.urandom(2**19).hex())
    script = 'cmp "$KEY" copy && cat "$KEY"'
    cloche.write("copy", (cloche.dir / "key").read_bytes())
    assert cloche.sh(script, profile, "-C", ".", "--secret-as-file", "KEY=file:key").stdout == HIDDEN


SECRET_LIKE = "SECRET my_secret_x PASSWORD DbPasswd APIKEY X_CREDENTIALS TOKEN GH_TOKEN_2 npmtoken".split()
SECRET_LIKE += "KEY AWS_KEY PASS db_pass PWD MYSQL_PWD PAT GITHUB_PAT".split()
ORDINARY = "TOKENIZERS_PARALLELISM MAX_TOKENS MONKEY KEY_NAME KEYBOARD BYPASS OLDPWD COMPAT PATTERN".split()


def test_a_public_value_with_a_secret_like_name_is_refused(cloche):
    for name in SECRET_LIKE:
        message = cloche.refused("plan", "-e", f"{name}=abcdef", "true")
        assert name in message and "--secret" in message and "abcdef" not in message


def test_an_imported_value_is_hidden_if_its_name_is_secret_like(cloche):
    values = {name: f"value-{number:02}" for number, name in enumerate(SECRET_LIKE + ORDINARY)}
    variables = worker_variables(cloche, *(f"--env={name}" for name in values), env=values)
    assert {name: variables[name] for name in values} == {**values, **dict.fromkeys(SECRET_LIKE, HIDDEN)}


@pytest.mark.parametrize(
    "name, value, looks_secret",
    [
        ("API_TOKEN", "12345", False),
        ("API_TOKEN", "123456", True),
        ("TOKEN_FILE", "/etc/passwd", False),
        ("TOKEN_FILE", "/etc/no-such-file", True),
        ("DATABASE", "postgres://app:hunter22@db/main", True),
        ("DATABASE", "redis://:pw@db", True),
        ("DATABASE", "postgres://app@db:5432/main", False),
        ("DATABASE", "https://example.org:8443/a@b", False),
    ],
)
def test_the_value_decides_too(cloche, name, value, looks_secret):
    cloche("plan", "-e", f"{name}={value}", "true", status=125 if looks_secret else 0)
    assert worker_variables(cloche, "-e", name, env={name: value})[name] == (
        HIDDEN if looks_secret else value
    )


def test_public_lifts_the_suspicion(cloche):
    assert worker_variables(cloche, "-e", "SORT_KEY=surname", "--public", "SORT_KEY")["SORT_KEY"] == "surname"
    variables = worker_variables(
        cloche, "--public", "SORT_KEY", "-e", "SORT_KEY", env={"SORT_KEY": "surname"}
    )
    assert variables["SORT_KEY"] == "surname"


def test_an_imported_value_that_looks_secret_causes_no_refusal(cloche):
    launch = ["-e", "DB_PASSWORD", "-e", "DB_USER=postgres1", "--", "echo", "postgres1"]
    assert cloche.run(*launch, env={"DB_PASSWORD": "postgres1"}).stdout == f"{HIDDEN}\n"


@pytest.mark.both_users
def test_a_sandbox_shows_nothing_of_the_caller_in_proc(cloche):
    script = "for f in /proc/[0-9]*/environ /proc/[0-9]*/cmdline; do tr '\\0' '\\n' < $f; done; true"
    cloche.write("caller-only-file", TOKEN)
    seen = cloche.sh(script, "--secret", "A=file:caller-only-file", env={"NAME": "caller-only-value"}).stdout
    assert "TZ=UTC" in seen
    assert "caller-only" not in seen


@pytest.mark.both_users
def test_values_are_on_no_command_line_and_in_no_helpers_environment(cloche, profile):
    secret, from_file, public, imported = (uuid.uuid4().hex for _ in range(4))
    cloche.write("secret.txt", secret)
    cloche.write("values.env", f"FROM_FILE={from_file}\n")
    options = ["--secret", "A=file:secret.txt", "--env-file", "values.env", "-e", f"B={public}", "-e", "C"]
    running = cloche.start("run", profile, *options, "cat", env={"C": imported})
    running.send("ready\n")
    running.expect("ready")
    worker = descendants(running.pid)[-1]
    for value in secret, from_file, imported:
        assert scan_proc("cmdline", value) == []
    assert set(scan_proc("cmdline", public)) <= {running.pid}
    for value in secret, from_file, public:
        assert scan_proc("environ", value) == [worker]
    assert set(scan_proc("environ", imported)) <= {running.pid, worker}
    running.wait()


def test_a_workers_loader_variables_steer_only_the_worker(cloche, profile):
    result = cloche.run(profile, "-e", "LD_PRELOAD=/no-such-library.so", "true")
    assert result.stderr.count("/no-such-library.so") == 1


def test_a_trusted_worker_cannot_read_its_supervisors_memory(cloche):
    script = "head -c0 /proc/$$/mem && echo own; head -c0 /proc/$PPID/mem && echo parent; true"
    assert cloche.sh(script, "--profile=trusted", "--secret", "A", env={"A": TOKEN}).stdout == "own\n"
