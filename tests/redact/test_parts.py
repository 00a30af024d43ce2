"""Fragments, dumps, the contents of secrets, and values that were only guessed to be secret."""

import base64
import json
import os
import random
import string
import time
from urllib.parse import quote

import pytest

MARKER = "[REDACTED]"
TOKEN = "Zq8xLw3Vn7Kd2Rt5Yb9Hc4Mf6Js1Pa0Ge"
LINES = base64.encodebytes(random.Random(1).randbytes(171)).decode().split()


def shown(cloche, secret, script):
    env = {"S": secret, "T": TOKEN}
    printed = cloche.host("bash", "-eo", "pipefail", "-c", script, env=env).stdout
    return cloche("redact", "--secret", "S", env=env, input=printed).stdout


@pytest.mark.parametrize("token, least", [(TOKEN, 12), (TOKEN[:16], 8), (TOKEN[:19], 10)])
def test_a_beginning_or_an_end_of_a_token_is_hidden_whole(cloche, token, least):
    sizes = range(1, len(token))
    script = "".join(f'echo "$S" | cut -c-{n}; echo "$S" | cut -c{len(token) - n + 1}-;' for n in sizes)
    expected = [MARKER if n >= least else text for n in sizes for text in (token[:n], token[-n:])]
    assert shown(cloche, token, script).split() == expected


@pytest.mark.parametrize(
    "secret", ["onlylettersinthisone", "two words 0123456789", "https://example.org/v1/a"]
)
def test_the_beginning_of_what_is_no_token_shows(cloche, secret):
    assert shown(cloche, secret, 'echo "$S" | cut -c-15') == secret[:15] + "\n"


@pytest.mark.parametrize(
    "producer",
    [
        "od -An -tx1",
        "od -tx1z",
        "xxd",
        "xxd -g1 -u",
        "busybox hexdump -C",
        "python3 -c 'print(input().encode().hex(\":\"))'",
        "xxd -p -c15 | sed 's/../&:/g; s/^/    /'",
    ],
)
def test_a_hex_dump_is_hidden_at_every_alignment(cloche, producer):
    output = shown(cloche, TOKEN, f'for n in $(seq 0 16); do printf "%*s%s\\n" $n "" "$S" | {producer}; done')
    digits = output.lower().replace(" ", "").replace(":", "")
    assert output.count(MARKER) >= 17
    assert not any(pair in output or pair.encode().hex() in digits for pair in (TOKEN[:2], TOKEN[-2:]))


@pytest.mark.parametrize(
    "producer",
    [
        "busybox hexdump",
        "od",
        "od -An",
        "od -Ax",
        "od -x",
        "od -c",
        "od -An -c",
        "od -tx2z",
        "od -tx4",
        "od -An -tx4z",
        "xxd -e",
        "xxd -e -g2",
        "xxd -g4",
        "xxd -i",
        "xxd -p -c99 | sed 's/../\\\\x&/g'",
        "xxd -p -c99 -u | sed 's/../%&/g'",
        "python3 -c 'print(input().encode().hex(\"-\"))'",
        "python3 -c 'print([hex(byte) for byte in input().encode()])'",
    ],
)
def test_other_dumps_and_lists_tell_nothing_of_the_secret(cloche, producer):
    script = f'for n in $(seq 0 16); do printf "%*s%s\\n" $n "" "$S" | {producer}; done'
    output = shown(cloche, TOKEN, script)
    assert output.count(MARKER) >= 17 and output == shown(cloche, TOKEN[::-1], script)


@pytest.mark.parametrize(
    "producer", ["xxd", "xxd -e", "xxd -g4", "busybox hexdump -C", "od -tx1z", "od -tx4", "od | sed s/^/0/"]
)
@pytest.mark.parametrize("margin", ["    ", "1700000000 "])
def test_a_dump_is_hidden_in_a_log_that_indents_it(cloche, producer, margin):
    script = f'for n in $(seq 0 16); do printf "%*s%s" $n "" "$S" | {producer} | sed "s/^/{margin}/"; done'
    output = shown(cloche, TOKEN, script)
    assert output.count(MARKER) >= 17 and output == shown(cloche, TOKEN[::-1], script)


@pytest.mark.parametrize("producer", ["od -c", "od -An -c", "busybox hexdump -c", "od -tx4", "xxd -e"])
@pytest.mark.parametrize("shape", ["%s%s %s%s %s%s%s", "%s %s %s%s %s %s %s", "%s%s%s%s    \té%s\n%s:%s"])
def test_a_dump_tells_nothing_of_a_secret_with_white_space(cloche, producer, shape):
    script = f'for n in $(seq 0 16); do printf "%*s%s" $n "" "$S" | {producer}; done'
    first, second = (shown(cloche, shape % tuple(letters), script) for letters in ("pqrstuv", "GHJKLMN"))
    assert first.count(MARKER) >= 17 and first == second


@pytest.mark.parametrize("producer", ["od", "od -c", "od -tx1z", "xxd", "xxd -e", "xxd -i"])
@pytest.mark.parametrize("shape", ["%s%s%s%s\033%s%s%s", "%s%s%s%s\033[1m%s\r%s%s\033[m"])
def test_a_dump_tells_nothing_of_a_secret_with_colour(cloche, producer, shape):
    script = f'for n in $(seq 0 16); do printf "%*s%s" $n "" "$S" | {producer}; done'
    first, second = (shown(cloche, shape % tuple(letters), script) for letters in ("pqrstuv", "GHJKLMN"))
    assert first.count(MARKER) >= 17 and first == second


@pytest.mark.parametrize("script", ['printf %b "$S"', "echo \"$S\" | sed 's/\\\\n/\\n/g' | cat -n"])
@pytest.mark.parametrize("file", ["%s", "# keys\n%s\nend", 'keys = [\n  "%s",\n]'])
def test_a_key_that_is_stored_on_one_line_is_hidden(cloche, script, file):
    key = "\\n".join(["-----BEGIN KEY-----", *LINES, "-----END KEY-----"])
    output = shown(cloche, file % key, script + " | grep -v BEGIN")
    assert MARKER in output and not any(line[20:30] in output for line in LINES)


def test_a_file_with_a_key_on_one_line_is_hidden_whole_when_echo_decodes_it(cloche):
    secret = f"PIN=493817\nKEY={LINES[0]}\\n{LINES[1]}\nPASSWORD=Wm\\tq7!Lp"
    assert shown(cloche, secret, 'printf %b "$S"') == MARKER


@pytest.mark.parametrize(
    "yaml, hidden, plain",
    [
        ("user: admin1\napi_key: 'it''s-a-pw1'", "it's-a-pw1", "admin1"),
        ("user: admin1\nsecret: &shared !!str anch0red!pw", "anch0red!pw", "shared"),
        ("secret: p@ss-Zq8\npassword: !Ref Database", "p@ss-Zq8", "Database"),
        ("secret: >-\n  first-p@rt\n  second-p@rt\nlocation", "second-p@rt", "location"),
        ("passwords:\n- first-p@rt\n- 'second-p@rt'\nhosts:\n- example", "second-p@rt", "example"),
        ("app:\n  secrets:\n  - open-sesame\n  hosts:\n  - example", "open-sesame", "example"),
        ("services:\n  - example\napp:\n  secrets:\n  - open-sesame", "open-sesame", "example"),
        ("services:\n  db:\n    secrets:\n    - db_login\n    - Zq8Lw3Vn7Tx2", "Zq8Lw3Vn7Tx2", "db_login"),
        ("services:\n  db:\n    secrets:\n    - db_login\n    password: p@ss-Zq8", "p@ss-Zq8", "db_login"),
    ],
)
def test_a_value_is_hidden_as_a_reader_of_yaml_gives_it(cloche, yaml, hidden, plain):
    assert shown(cloche, yaml, f'echo "{hidden} {plain}"') == f"{MARKER} {plain}\n"


@pytest.mark.parametrize(
    "secret",
    [
        "https://%s@git.example.org/repo.git",
        "https://%s:x-oauth-basic@git.example.org/",
        "https://hooks.example.org/services/T01/%s",
        "https://example.org/file?sig=%s&v=1",
        "Bearer %s",
        "users:\n- user:\n    client-data: %s",
    ],
)
def test_a_token_within_a_secret_is_hidden(cloche, secret):
    assert shown(cloche, secret % TOKEN, 'echo "<$T>"') == f"<{MARKER}>\n"


@pytest.mark.parametrize(
    "secret",
    [
        "user: admin1\npassword: p@ss-Zq8 # since May",
        "- user: admin1\n  'password': 'p@ss-Zq8'",
        "db: {user: admin1, password: p@ss-Zq8}",
        "user: admin1\npassword: |-\n  p@ss-Zq8",
        "<user>admin1</user><password>p@ss-Zq8</password>",
        "machine example.org login admin1 password p@ss-Zq8",
        "--silent --user admin1:p@ss-Zq8",
        "#!/bin/sh\ncurl -u 'admin1:p@ss-Zq8' example.org",
        "db:5432:main:admin1:p@ss-Zq8",
        "admin1:p@ss-Zq8@tcp(db:3306)/main",
        json.dumps({"auth": base64.b64encode(b"admin1:p@ss-Zq8").decode()}),
    ],
)
def test_a_password_is_found_in_its_format(cloche, secret):
    assert shown(cloche, secret, "echo admin1 p@ss-Zq8") == f"admin1 {MARKER}\n"


def test_one_credential_does_not_keep_the_next_from_being_found(cloche):
    shapes = [
        ("https://example.org/%s/file", "9f2c41d07be85a36c1d07be85a369f2c"),
        ("https://example.org/file?sig=%s", "opensesame-opensesame"),
        ("key %s", "sk_live_opensesameopensesame"),
        ("--dsn app:%s@tcp(db)/main", "hunter22"),
        ("--dsn app:%s@tcp(db)/other", "hunter33"),
        ("--user bob:%s", "hunter44"),
        ("--proxy-user bob:%s", "hunter55"),
    ]
    secret = " ".join(shape % credential for shape, credential in shapes)
    script = "echo " + " ".join(credential for _, credential in shapes)
    assert shown(cloche, secret, script).split() == [MARKER] * len(shapes)


@pytest.mark.parametrize("secret", ["pin\n", TOKEN + "\n", "first line\r\nsecond\r\n"])
def test_a_final_line_break_shows(cloche, secret):
    assert shown(cloche, secret, 'printf "%snext" "$S"').replace("\r", "") == MARKER + "\nnext"


def test_a_long_secret_is_one_marker_in_each_form(cloche):
    secret = base64.encodebytes(random.Random(2).randbytes(60000)).decode().strip()
    script = 'echo "$S"; printf %s "$S" | base64; printf %s "$S" | xxd -p; jq -nr "env.S | @uri"'
    assert shown(cloche, secret, script).split() == [MARKER] * 4


def with_guesses(cloche, script):
    cloche.write("settings", "DB_PASSWORD=postgres\nTOKEN_EXPIRY=604800\nURL=pg://app:example@db/main\n")
    return cloche("run", "--env-file", "settings", "--", "bash", "-c", script).stdout


@pytest.mark.parametrize(
    "script",
    [
        "env",
        "export -p",
        "bash -xc 'DB_PASSWORD=$DB_PASSWORD TOKEN_EXPIRY=$TOKEN_EXPIRY' 2>&1",
        "jq -n env",
        "jq -n 'env | tojson'",
        "jq -n '[env | to_entries[] | {name: .key, value}]'",
        "env | sed 's/=/: /' | tr A-Z a-z",
        "python3 -c 'import os; print(dict(os.environ), dict(os.environb))'",
        "echo pg://a:$DB_PASSWORD@db pg://a:$TOKEN_EXPIRY@db pg://b:example@db",
    ],
)
def test_a_guessed_word_is_hidden_after_its_name(cloche, script):
    output = with_guesses(cloche, script)
    assert output.count(MARKER) >= 2 and not any(v in output for v in ("postgres", "604800", ":example@"))


def test_a_guessed_word_shows_elsewhere(cloche):
    script = "echo DB_PASSWORD; echo $DB_PASSWORD:15 1${TOKEN_EXPIRY}123 example.org"
    assert with_guesses(cloche, script) == "DB_PASSWORD\npostgres:15 1604800123 example.org\n"
    assert shown(cloche, "postgres", "echo $S:15") == MARKER + ":15\n"


def test_a_guessed_word_is_hidden_in_a_session_s_answer(cloche):
    cloche.write("settings", "DB_PASSWORD=postgres\nTOKEN_EXPIRY=604800\n")
    answer = (
        '{id, ok: true, protocol: 1, DB_PASSWORD: env.DB_PASSWORD, TOKEN_EXPIRY: 604800, image: "postgres"}'
    )
    script = f"jq -c --unbuffered '{answer}' <&$CLOCHE_PROTOCOL_READ_FD >&$CLOCHE_PROTOCOL_WRITE_FD"
    arguments = ["session", "--env-file", "settings", "--", "bash", "-c", script]
    got = json.loads(cloche(*arguments, input='{"method": "show"}\n').stdout)
    assert [got[key] for key in ("DB_PASSWORD", "TOKEN_EXPIRY", "image")] == [MARKER, MARKER, "postgres"]


def long_secret(shape):
    def word():
        return base64.b64encode(generator.randbytes(57)).decode()

    generator = random.Random(2)
    if shape == "json":
        return json.dumps([{"a_rather_long_name_of_a_token": word()} for _ in range(2000)], indent=1)
    before = "the same words start every line " * 3 if shape == "alike" else ""
    return "\n".join(before + word() for _ in range(4000 if before else 13000))


def without_a_pause(cloche, printed, *wrapper):
    """From a file, since a pause in a pipe releases a line and so starts another marker."""
    redact = [cloche.path, "redact", "--secret", f"S=file:{cloche.dir}/secret"]
    with open(cloche.write("printed", printed)) as file:
        return cloche.host(*wrapper, *redact, stdin=file).stdout


@pytest.mark.parametrize("shape", ["base64", "alike", "json"])
@pytest.mark.parametrize("producer", ["cat", "base64", "xxd -p"])
def test_a_long_secret_is_hidden_whole(cloche, shape, producer):
    cloche.write("secret", long_secret(shape))
    printed = cloche.host("bash", "-c", f"{producer} secret").stdout
    assert without_a_pause(cloche, printed).strip() == MARKER


def letters(generator, count, alphabet=string.ascii_letters + string.digits):
    return "".join(generator.choices(alphabet, k=count))


def eight_passwords(alphabet, *inserted):
    def password(generator):
        characters = generator.choices(alphabet, k=5 if inserted else 6)
        for text in inserted:
            characters.insert(generator.randrange(1, len(characters)), text)
        return "".join(characters)

    return lambda generator: " ".join("KEY=" + password(generator) for _ in range(8))


COSTLY_LINES = {
    "short": lambda generator: letters(generator, 16),
    "overlapping": lambda generator: "a" * generator.randrange(900) + "1" + "a" * generator.randrange(100),
    "overlapping quotes": lambda generator: '"' * generator.randrange(900)
    + "1"
    + "<" * generator.randrange(100),
    "alike": lambda generator: "the <same> 'words' start & every/line " * 20 + letters(generator, 8),
    "entries": lambda generator: f"KEY={letters(generator, 10)} TOKEN={letters(generator, 10)}",
    "objects": lambda generator: json.dumps({"key": letters(generator, 10)}),
    "passwords": lambda generator: "DATABASE_PASSWORD=" + letters(generator, 12, "ab12!#$%&*@^<>/'"),
    "printable passwords": lambda generator: "PASSWORD=" + letters(generator, 12, string.printable[:94]),
    "marks": lambda generator: "KEY=" + letters(generator, 6, string.punctuation),
    "with an escape": lambda generator: "m" + letters(generator, 14) + "\033" + letters(generator, 2),
}
# Where several passwords share a line, each separator among their characters gives further parts.
CROWDED_LINES = {
    "eight passwords": eight_passwords(string.punctuation),
    "eight with an escape": eight_passwords(string.punctuation, "\033"),
    "eight with colour and a return": eight_passwords(string.punctuation, "\r", "\033[1m"),
    "eight with a stray byte": eight_passwords(string.punctuation, "\udcff"),
    "eight of quotes and backslashes": eight_passwords("\"'\\abn;&"),
}


@pytest.mark.parametrize("encode", [bytes, base64.encodebytes])
@pytest.mark.parametrize(
    "shape", [*COSTLY_LINES, *(pytest.param(shape, marks=pytest.mark.slow) for shape in CROWDED_LINES)]
)
def test_printing_a_long_secret_takes_under_twenty_times_its_size(cloche, sanitized, shape, encode):
    if sanitized:
        pytest.skip("the sanitizers take memory of their own")
    generator, secret = random.Random(4), bytearray()
    while len(secret) < 1 << 20:
        secret += os.fsencode((COSTLY_LINES | CROWDED_LINES)[shape](generator)) + b"\n"
    del secret[1 << 20 :]
    cloche.write("secret", bytes(secret))
    measuring = [cloche.path, "run", "--profile=trusted", "--record=record.json", "--"]
    assert without_a_pause(cloche, encode(secret), *measuring).strip() == MARKER
    assert cloche.record()["usage"]["max_rss_bytes"] < 20 * len(secret)


def test_lists_of_guessed_words_take_under_twenty_times_their_size(cloche, sanitized):
    if sanitized:
        pytest.skip("the sanitizers take memory of their own")
    generator = random.Random(9)
    lines = [f"KEY={letters(generator, 6, string.ascii_lowercase)}" for _ in range(88000)]
    settings = "".join(f"SECRET{i}='" + "\n".join(lines[i::8]) + "'\n" for i in range(8))
    cloche.write("settings", settings)
    measuring = ["run", "--profile=trusted", "--record=record.json", "--", cloche.path]
    launch = ["run", "--profile=trusted", f"--env-file={cloche.dir}/settings", "--", "echo", "ready"]
    output = cloche(*measuring, *launch).stdout
    assert output == "ready\n" and cloche.record()["usage"]["max_rss_bytes"] < 20 * len(settings)
    script = 'for list in "$SECRET0" "$SECRET7"; do echo "$list" | sed -n 500p; done'
    assert cloche("run", "--env-file=settings", "--", "sh", "-c", script).stdout == f"KEY={MARKER}\n" * 2


@pytest.mark.slow
def test_a_list_of_passwords_may_be_printed_in_another_order_and_form(cloche, sanitized):
    if sanitized:
        pytest.skip("the sanitizers take memory of their own")
    generator = random.Random(8)
    passwords = [letters(generator, 6, "!#$%&()*+<>?@[]^{|}~") for _ in range(90000)]
    secret = "\n".join(f"KEY={password}" for password in passwords)
    cloche.write("secret", secret)
    measuring = [cloche.path, "run", "--profile=trusted", "--record=record.json", "--"]
    printed = "\n".join(quote(password, safe="") for password in reversed(passwords))
    assert without_a_pause(cloche, printed, *measuring).split() == [MARKER] * len(passwords)
    assert cloche.record()["usage"]["max_rss_bytes"] < 20 * len(secret)


@pytest.mark.parametrize("alike", [0, 12, 16, 32, 140])
@pytest.mark.parametrize("alphabet", [string.ascii_letters + string.digits, string.printable[:94]])
def test_the_lines_of_a_long_list_keep_their_forms(cloche, alphabet, alike):
    generator = random.Random(3)
    start = letters(generator, alike)
    lines = [start + letters(generator, 16, alphabet) for _ in range(200_000 // (16 + alike // 4))]
    cloche.write("secret", "\n".join(lines))
    forms = [
        form
        for line in lines[::-7]
        for form in (
            line,
            base64.b64encode(line.encode()).decode(),
            line.encode().hex(),
            quote(line, safe=""),
            json.dumps(line)[1:-1],
        )
    ]
    assert without_a_pause(cloche, "  ".join(forms)).split() == [MARKER] * len(forms)


def test_in_a_long_list_a_line_may_begin_others(cloche):
    generator = random.Random(5)
    starts = ["the start of very many lines of a list"[:size] for size in (16, 17, 31, 38)]
    lines = [f"{starts[-1]} {letters(generator, 8)}" for _ in range(15000)]
    cloche.write("secret", "\n".join(lines + starts))
    printed = "|".join([*starts, starts[0][:-1], starts[1] + "?", starts[-1] + " none", lines[-1]])
    shown = [*[MARKER] * 4, starts[0][:-1], MARKER + "?", MARKER + " none", MARKER]
    assert without_a_pause(cloche, printed).split("|") == shown


def test_a_token_in_a_long_list_is_hidden_by_its_ends(cloche):
    generator = random.Random(6)
    lines = ["token_of_the_account_7_" + letters(generator, 16) for _ in range(15000)]
    cloche.write("secret", "\n".join(lines))
    printed = "|".join([lines[-1][:11], lines[-1][:12], lines[-1][:30], lines[-1][-12:], lines[-1][-11:]])
    assert without_a_pause(cloche, printed).split("|") == [lines[-1][:11], *[MARKER] * 3, lines[-1][-11:]]


@pytest.mark.parametrize("before, after", [("a+b", "+c1"), ("hunt2\n", "x")])
def test_a_pause_shows_no_half_of_a_short_value_in_a_long_list(cloche, before, after):
    generator = random.Random(7)
    values = [*(letters(generator, 12) for _ in range(20000)), before + after]
    cloche.write("secret", json.dumps([{"password": value} for value in values]))
    redact = cloche.start("redact", "--secret", "S=file:secret")
    redact.send("ready?\n")
    redact.expect("ready?\n")
    redact.send(before)
    time.sleep(0.2)
    assert redact.wait(input=after).stdout.replace(MARKER, "").strip() == "ready?"


def test_every_line_of_a_long_key_is_hidden_in_base64(cloche):
    secret = long_secret("base64")
    cloche.write("secret", secret)
    printed = " ".join(base64.b64encode(line.encode()).decode() for line in secret.split())
    assert without_a_pause(cloche, printed).split() == [MARKER] * len(secret.split())
