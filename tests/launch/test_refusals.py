"""What is refused before anything starts: with a cause, without a value, and leaving no trace."""

import pytest
from support.launches import TOKEN

VALUE = "never-quoted"

# The options, and what the message must name.
BAD_OPTIONS = [
    (["-e", f"1A={VALUE}"], "name"),
    (["-e", f"A-B={VALUE}"], "name"),
    (["-e", f"={VALUE}"], "name"),
    (["-e", f"É={VALUE}"], "name"),
    (["-e", ""], "KEY"),
    (["-e", f"TZ={VALUE}"], "--override"),
    (["-e", f"HOME=/{VALUE}"], "--override"),
    (["-e", "JULIA_DEPOT_PATH={worker}/other"], "--override"),
    (["-e", "LANG"], "--override"),
    (["-e", f"CLOCHE_PROTOCOL_READ_FD={VALUE}"], "CLOCHE_PROTOCOL_"),
    (["-e", f"CLOCHE_PROTOCOL_OTHER={VALUE}"], "CLOCHE_PROTOCOL_"),
    (["--override", f"CLOCHE_PROTOCOL_WRITE_FD={VALUE}"], "CLOCHE_PROTOCOL_"),
    (["--override", "TZ"], "override"),
    (["-e", "OUT={worker}/"], "OUT"),
    (["-e", "OUT={worker}/a//b"], "OUT"),
    (["-e", "OUT={worker}/./a"], "OUT"),
    (["-e", "OUT={worker}/a/.."], "OUT"),
    (["-e", f"OUT={{worker}}/../{VALUE}"], "OUT"),
    (["-e", f"API_TOKEN={VALUE}"], "--secret"),
    (["--umask", "088"], "umask"),
    (["--umask", "1777"], "umask"),
    (["--umask", ""], "umask"),
    (["--timeout", "soon"], "timeout"),
    (["--timeout", "-1"], "timeout"),
    (["--timeout", "1e400"], "timeout"),
    (["--grace", "5 parsecs"], "grace"),
    (["--log-limit", "-1"], "log-limit"),
    (["--log-limit", "9" * 30], "log-limit"),
    (["--profile", "lax"], "governed"),
    (["--network", "some"], "host"),
    (["--user", "a:b:c"], "user"),
    (["--frobnicate"], "--frobnicate"),
    (["-C", "missing"], "missing"),
    (["-C", "/etc/passwd"], "/etc/passwd"),
    (["--read", "missing"], "missing"),
    (["--write", "missing"], "missing"),
    (["--input", "missing"], "missing"),
    (["--spec", "missing"], "missing"),
    (["--env-file", "missing"], "missing"),
]

BAD_SECRETS = [
    (["-e", "CHANNEL={secret}"], "CHANNEL"),
    (["--secret", "UNSET"], "UNSET"),
    (["--secret", "EMPTY"], "EMPTY"),
    (["--secret", "A=env:UNSET"], "UNSET"),
    (["--secret", "A=file:missing"], "missing"),
    (["--secret", "A=file:."], "directory"),
    (["--secret", "A=file:blank"], "empty"),
    (["--secret", "A=file:nul"], "NUL"),
    (["--secret", "A=fd:99"], "99"),
    (["--secret", "A=fd:x"], "fd:"),
    (["--secret", f"A={VALUE}"], "file:"),
    (["--secret", f"A=https://{VALUE}"], "file:"),
    (["--secret", VALUE], "name"),
    (["--secret", "1A=env:BOUND"], "name"),
    (["--secret", "HOME=env:BOUND"], "HOME"),
    (["--secret", "CLOCHE_PROTOCOL_X=env:BOUND"], "CLOCHE_PROTOCOL_"),
    (["--secret", "BOUND", "--secret", "BOUND"], "BOUND"),
    (["--secret", "BOUND", "--secret-as-file", "BOUND"], "BOUND"),
    (["--secret", "BOUND", "-e", f"BOUND={VALUE}"], "BOUND"),
    (["-e", f"BOUND={VALUE}", "--secret", "BOUND"], "BOUND"),
    (["--secret", "BOUND", "-e", f"OTHER=a{TOKEN}b"], "OTHER"),
    (["--secret", "BOUND", "--override", f"TZ={TOKEN}"], "TZ"),
    (["--secrets-file", "missing"], "missing"),
]


def label(value):
    return " ".join(value) if isinstance(value, list) else ""


@pytest.mark.parametrize("options, named", BAD_OPTIONS + BAD_SECRETS, ids=label)
def test_run_refuses_and_leaves_no_trace(cloche, options, named):
    cloche.write("blank", "\n")
    cloche.write("nul", f"{VALUE}\0{VALUE}")
    private = cloche.mkdir("private")
    untouched = private.stat().st_mtime_ns
    launch = ["--private-root", private, "-C", ".", *options, "--", "touch", "ran"]
    message = cloche.refused("run", *launch, env={"BOUND": TOKEN, "EMPTY": "", "LANG": VALUE})
    assert named in message
    assert VALUE not in message and TOKEN not in message
    assert private.stat().st_mtime_ns == untouched
    assert not (cloche.dir / "ran").exists()


@pytest.mark.parametrize("options, named", BAD_OPTIONS, ids=label)
def test_plan_refuses_the_same(cloche, options, named):
    message = cloche.refused("plan", *options, "--", "true", env={"LANG": VALUE})
    assert named in message and VALUE not in message


@pytest.mark.parametrize("arguments", [["run"], ["run", "--"], ["run", "-e"], ["plan"], ["walk", "true"]])
def test_an_incomplete_command_line_is_refused(cloche, arguments):
    assert len(cloche.refused(*arguments).split()) > 3


def test_a_secret_in_an_argument_is_refused_from_eight_bytes(cloche):
    launch = ["--secret", "PIN", "--", "test", "-n", "--pin=12345678"]
    message = cloche.refused("run", *launch, env={"PIN": "12345678"})
    assert "PIN" in message and "12345678" not in message
    cloche.run(*launch, env={"PIN": "1234567"})


def test_a_secret_typed_as_the_program_is_not_repeated(cloche):
    result = cloche.run("--secret", "BOUND", TOKEN, env={"BOUND": TOKEN}, status=None)
    assert result.status in (125, 127) and TOKEN not in result.stderr


def test_a_path_in_a_message_stays_text(cloche):
    message = cloche.refused("run", "--read", "a\x1b[2J\nb", "true")
    assert "\x1b" not in message and message.count("\n") == 1


def test_a_private_root_that_cannot_be_used_is_named(cloche, profile):
    locked = cloche.mkdir("locked", 0o555)
    assert str(locked) in cloche.refused("run", profile, "--private-root", locked, "true")
    assert "missing" in cloche.refused("run", profile, "--private-root", "missing", "true")


def test_a_secret_is_limited_to_one_mebibyte(cloche):
    assert "A" in cloche.refused("run", "--secret", "A=file:/dev/zero", "true")
    cloche.write("large", "x" * (2**20 + 1))
    assert "MiB" in cloche.refused("run", "--secret-as-file", "A=file:large", "true")


@pytest.mark.parametrize("option", ["--spec", "--env-file", "--secrets-file"])
def test_an_endless_file_is_refused(cloche, option):
    assert "/dev/zero" in cloche.refused("run", option, "/dev/zero", "true")


def test_more_than_ten_thousand_secrets_are_refused(cloche):
    cloche.write("many.env", "".join(f"S{number}=value-{number}\n" for number in range(10_001)))
    assert "10000" in cloche.refused("run", "--secrets-file", "many.env", "true").replace(",", "")


def test_a_value_too_long_for_the_kernel_is_explained(cloche, profile):
    cloche.write("large", "x" * 2**19)
    result = cloche.run(profile, "--secret", "LARGE=file:large", "true", status=None)
    assert result.status in (125, 126) and "xxxx" not in result.stderr
    assert "--secret-as-file" in result.stderr
