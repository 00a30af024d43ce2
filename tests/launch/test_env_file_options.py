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
    cloche.write("values.env", "TMPDIR=/var/oslo\n")
    message = cloche.refused("run", "--env-file", "values.env", "true")
    assert "TMPDIR" in message and "--override" in message and "oslo" not in message
    assert worker_variables(cloche, "--override", "TMPDIR=/tmp", "--env-file=values.env")["TMPDIR"] == "/tmp"


@pytest.mark.parametrize("option", ["--env-file", "--secrets-file"])
def test_a_file_sets_the_time_zone_and_the_locale(cloche, profile, option):
    cloche.write("values.env", "TZ=Asia/Tokyo\nLANG=POSIX\n")
    script = r"date -d @0 +%H; printf '\303\251' | wc -m; echo $TZ"
    assert cloche.sh(script, profile, option, "values.env").stdout == "09\n2\nAsia/Tokyo\n"
    overridden = cloche.plan("--override=TZ=Asia/Tokyo", "--override=LANG=POSIX", "true")
    assert cloche.plan(option, "values.env", "true") == overridden


@pytest.mark.parametrize(
    "option, zone", [("--override=TZ=Asia/Tokyo", "Asia/Tokyo"), ("--env=TZ=UTC", "UTC")]
)
def test_an_option_beats_a_files_time_zone(cloche, option, zone):
    cloche.write("values.env", "TZ=Europe/Oslo\n")
    assert worker_variables(cloche, option, "--env-file=values.env")["TZ"] == zone


@pytest.mark.parametrize(
    "written, value",
    [
        ('"http://${HOST}:${app.port}/x"', "http://db:80/x"),
        ("${HOST}${HOST} # ${UNKNOWN}", "dbdb"),
        ("${A}-again", "first-again"),
        ("${UNKNOWN:-a b}|${EMPTY:-c}|${HOST:-${UNKNOWN}}|${EMPTY}", "a b|c|db|"),
        ("${UNKNOWN:-${EMPTY:-${HOST}}}}", "db}"),
        ("${LITERAL}", "${HOST}"),
        (r"\${HOST} $HOST $ ${} ${{x}} \x", r"${HOST} $HOST $ ${} ${{x}} \x"),
        (r'"\${HOST} \\${HOST} \$5"', r"${HOST} \db $5"),
        (r"'${HOST} \$'", r"${HOST} \$"),
        ("`${HOST}`", "${HOST}"),
    ],
)
def test_references_expand_from_earlier_entries(cloche, written, value):
    cloche.write("first.env", "HOST=old\nA=first\nHOST=db\n")
    cloche.write("second.env", f"app.port=80\nEMPTY=\nLITERAL='${{HOST}}'\nA={written}\nHOST=later\n")
    files = ["--env-file=first.env", "--env-file=second.env"]
    assert worker_variables(cloche, *files, env={"UNKNOWN": "of the caller"})["A"] == value


@pytest.mark.parametrize(
    "written, cause",
    [
        ("${content}", "no earlier entry"),
        ("${LATER}", "no earlier entry"),
        ("${HOME}", "no earlier entry"),
        ("${A:?content}", "must be ${NAME}"),
        ("${A:-content", "must be ${NAME}"),
        ("${B:-" * 100 + "}" * 100, "nested"),
    ],
)
def test_a_bad_reference_is_refused_with_its_line(cloche, written, cause):
    cloche.write("values.env", f"A=1\nB={written}\nLATER=1\n")
    message = cloche.refused("run", "-e", "content", "--env-file=values.env", "true", env={"content": "set"})
    assert "values.env:2" in message and cause in message and "content" not in message


def test_expansion_is_bounded(cloche):
    cloche.write("values.env", "A=0123456789\n" + "A=${A}${A}\n" * 100)
    assert "16 MiB" in cloche.refused("run", "--env-file=values.env", "true")


def test_a_secrets_file_does_not_expand(cloche):
    cloche.write("secrets.env", 'A=one\nB="${A}\\$"\n')
    assert delivered(cloche, "B", "--secrets-file=secrets.env") == b"${A}\\$"


def test_imported_names_may_hold_dots_and_hyphens(cloche):
    cloche.write("values.env", f"app.db.url=one\napp.api-key={TOKEN}\napp.sort.key=by-name\n")
    options = ["--env-file=values.env", "-e", "log-level", "--public=app.sort.key", "--record=record.json"]
    names = ["app.db.url", "log-level", "app.api-key", "app.sort.key"]
    printed = cloche.run(*options, "printenv", *names, env={"log-level": "two"}).stdout
    assert printed.split() == ["one", "two", HIDDEN, "by-name"]
    assert cloche.record()["worker_environment"]["environment_variables"]["log-level"] == "{imported}"


def test_an_empty_entry_of_a_secrets_file_is_an_empty_variable(cloche):
    cloche.write("secrets.env", f"A={TOKEN}\nEMPTY=\nGIVEN=''\n")
    options = ["--secrets-file=secrets.env", "-e", "GIVEN=public"]
    printed = cloche.sh('echo "$A <${EMPTY-unset}> $GIVEN"', *options).stdout
    assert printed == f"{HIDDEN} <> public\n"
    cloche.run(*options, "--record=record.json", "true")
    assert cloche.record()["identity"] == cloche.plan(*options, "true")["identity"]


def test_an_empty_entry_binds_no_channel(cloche):
    cloche.write("secrets.env", "EMPTY=\n")
    message = cloche.refused("run", "--secrets-file=secrets.env", "-e", "EMPTY={secret}", "true")
    assert "EMPTY is declared but not bound" in message


RANDOM = "q7Zk2LmX9vB4nRt8Wc1YhD6s"
COMMIT = "9f2c41d07be85a36c1e4f08d72b9a6530c7d1e2f"


@pytest.mark.parametrize(
    "value",
    [
        f"sk_live_{RANDOM}",
        f"Bearer {RANDOM}",
        f"https://{RANDOM}@example.org/1",
        f"https://example.org/hooks/{RANDOM}",
    ],
)
def test_a_token_is_hidden_under_any_name(cloche, value):
    cloche.write("values.env", f"A={value}\n")
    for options in (["--env-file=values.env"], ["-e", "A"]):
        printed = cloche.sh('echo "$A"', *options, env={"A": value}).stdout
        assert HIDDEN in printed and RANDOM not in printed
    assert cloche.sh('echo "$A"', "-e", f"A={value}").stdout == f"{value}\n"


def test_a_random_value_is_hidden_only_if_a_file_gave_it(cloche):
    cloche.write("values.env", f"SALT={RANDOM}\nDEPLOYED={COMMIT}\n")
    assert cloche.sh("echo $SALT $DEPLOYED", "--env-file=values.env").stdout == f"{HIDDEN} {COMMIT}\n"
    assert cloche.sh("echo $SALT", "-e", "SALT", env={"SALT": RANDOM}).stdout == f"{RANDOM}\n"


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
