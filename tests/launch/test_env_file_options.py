"""--env-file and --secrets-file, through to the worker."""

import pytest
from support.launches import HIDDEN, TOKEN, delivered, worker_variables

FILE = r"""# a comment
A=sec#ret
B="foo$bar"
export C = spaced out   # a comment
D='literal \n $HOME'
E=`it's "quoted"`
F="tab\t quote\" slash\\ other\d"# a comment

G="-----BEGIN KEY-----
abc # not a comment
-----END KEY-----"
H=
I={worker}/a
J={secret}
"""
VALUES = {
    "A": "sec#ret",
    "B": "foo$bar",
    "C": "spaced out",
    "D": r"literal \n $HOME",
    "E": 'it\'s "quoted"',
    "F": 'tab\t quote" slash\\ other\\d',
    "G": "-----BEGIN KEY-----\nabc # not a comment\n-----END KEY-----",
    "H": "",
    "I": "{worker}/a",
    "J": "{secret}",
}
SAVED_AS = {
    "clean": FILE,
    "crlf": FILE.replace("\n", "\r\n"),
    "bom": "\ufeff" + FILE,
    "no final line break": FILE.rstrip(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_values_arrive_whole_however_the_file_was_saved(cloche, form):
    cloche.write("values.env", SAVED_AS[form])
    assert worker_variables(cloche, "--env-file", "values.env") == {**worker_variables(cloche), **VALUES}


@pytest.mark.parametrize("option", ["--env-file", "--secrets-file"])
@pytest.mark.parametrize(
    "line", ['B="content\nC=1', "B='content", "content", 'B="a"content', "1B=content", "B=con\0tent"]
)
def test_an_error_gives_file_and_line_and_no_content(cloche, option, line):
    cloche.write("values.env", f'A="one\ntwo"\n{line}\n')
    message = cloche.refused("run", option, "values.env", "true", env={"content": "set"})
    assert "values.env:3" in message and "content" not in message


def test_a_utf16_file_is_named_as_such(cloche):
    cloche.write("values.env", "A=1\r\n".encode("utf-16"))
    assert "UTF-16" in cloche.refused("run", "--env-file", "values.env", "true")


def test_files_apply_in_order_and_then_e(cloche):
    cloche.write("first.env", "A=first\nB=first\nC=first\nD=first\nD=again\n")
    cloche.write("second.env", "B=second\nC=second\n")
    variables = worker_variables(cloche, "-e", "C=option", "--env-file=first.env", "--env-file=second.env")
    assert [variables[name] for name in "ABCD"] == ["first", "second", "option", "again"]


def test_a_fixed_name_in_a_file_needs_an_override(cloche):
    cloche.write("values.env", "TZ=Europe/Oslo\n")
    message = cloche.refused("run", "--env-file", "values.env", "true")
    assert "TZ" in message and "--override" in message and "Oslo" not in message
    assert (
        worker_variables(cloche, "--override", "TZ=Asia/Tokyo", "--env-file=values.env")["TZ"] == "Asia/Tokyo"
    )


def test_only_entries_that_look_secret_are_hidden(cloche, profile):
    cloche.write("values.env", f"API_KEY={TOKEN}\nREGION=eu-north-1\n")
    assert (
        cloche.sh("echo $API_KEY $REGION", profile, "--env-file=values.env").stdout
        == f"{HIDDEN} eu-north-1\n"
    )


def test_a_value_that_a_later_file_replaces_does_not_reach_the_worker(cloche):
    cloche.write("first.env", f"API_KEY={TOKEN}\n")
    cloche.write("second.env", "API_KEY=second-value\n")
    assert delivered(cloche, "API_KEY", "--env-file=first.env", "--env-file=second.env") == b"second-value"


def test_every_entry_of_a_secrets_file_is_hidden(cloche, profile):
    cloche.write("secrets.env", f"PLAIN={TOKEN}\r\nREGION=eu-north-1\r\n")
    assert delivered(cloche, "PLAIN", profile, "--secrets-file=secrets.env") == TOKEN.encode()
    assert (
        cloche.sh("echo $PLAIN $REGION", profile, "--secrets-file=secrets.env").stdout
        == f"{HIDDEN} {HIDDEN}\n"
    )


def test_a_secret_bound_by_a_file_and_an_option_is_refused(cloche):
    cloche.write("secrets.env", f"TWICE={TOKEN}\n")
    launch = ["--secrets-file=secrets.env", "--secret=TWICE", "true"]
    assert "TWICE" in cloche.refused("run", *launch, env={"TWICE": "another"})


def test_an_env_file_may_be_a_pipe(cloche):
    launch = f"{cloche.path} run --record record.json --env-file <(echo A=piped) printenv A"
    assert cloche.host("bash", "-c", launch).stdout == "piped\n"
