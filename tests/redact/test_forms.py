"""Each form against a program that prints it."""

import base64
import json
import os
import platform
import random
import re
import socket
import string
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2]
MARKER = "[REDACTED]"
TOKEN = "ghp_Zq8?x>Lw3~Vn7Kd2Rt5Yb9Hc4Mf6Js1"
AWKWARD = "Zq8 \"Lw3' <Vn7>&/\\Kd2\n\tRt5é😀~*Yb9"
BODY = base64.encodebytes(random.Random(1).randbytes(456)).decode()
KEY = f"-----BEGIN PRIVATE KEY-----\n{BODY}-----END PRIVATE KEY-----\n"
GO_PROGRAM = r"""package main
import ("encoding/json"; "encoding/xml"; "fmt"; "html"; "net/url"; "os")
func main() {
    s := os.Getenv("S")
    json.NewEncoder(os.Stdout).Encode(s)
    fmt.Printf("%q %+q %X\n", s, s, s)
    fmt.Println(url.QueryEscape(s), url.PathEscape(s), html.EscapeString(s))
    xml.EscapeText(os.Stdout, []byte(s))
}
"""


def python(expression):
    imports = "import html, json, os, shlex, urllib.parse as url, xml.sax.saxutils as xml"
    imports += ", xml.etree.ElementTree as tree"
    return f"python3 -c '{imports}; s = os.environ[\"S\"]; print({expression})'"


def redacted_in_reads(cloche, env, reads):
    """A packet socket gives each write to one read, as a pipe does only after a pause."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)

    def send():
        with ours:
            for read in reads:
                ours.send(read)

    with theirs:
        threading.Thread(target=send, daemon=True).start()
        return cloche("redact", "--secret", "S", env=env, stdin=theirs).stdout


def redacted(cloche, secret, script):
    """What `script` prints, redacted. It must be the same byte by byte, and cut in two at any byte."""
    env = {"S": secret, "LC_ALL": "C.UTF-8"}
    printed = cloche.host("bash", "-eo", "pipefail", "-c", script, env=env).stdout
    whole = cloche("redact", "--secret", "S", env=env, input=printed).stdout
    data = os.fsencode(printed)
    assert redacted_in_reads(cloche, env, (bytes([byte]) for byte in data)) == whole
    halves = (half for cut in range(1, len(data)) for half in (data[:cut], data[cut:] + b"|"))
    assert set(redacted_in_reads(cloche, env, halves).split("|")) == {whole, ""}
    return whole


@pytest.mark.parametrize(
    "script",
    [
        *map(python, ["json.dumps(s)", "json.dumps(s, ensure_ascii=False)", "repr(s)", "s.encode()"]),
        *map(
            python, ["url.quote(s)", "url.quote_plus(s)", "html.escape(s)", "xml.escape(s)", "shlex.quote(s)"]
        ),
        python('tree.tostring(tree.Element("a", b=s))[6:-4].decode()'),
        python('xml.escape(s).encode("ascii", "xmlcharrefreplace").decode()'),
        *(
            pytest.param(f"node -p '{function}(process.env.S)'", marks=pytest.mark.needs("node"))
            for function in ["JSON.stringify", "encodeURIComponent", "encodeURI"]
        ),
        "jq -n env.S",
        "jq -n 'env.S | @uri'",
        "jq -nr 'env.S | @html'",
        "bash -xc ': \"$S\"' 2>&1",
        "LC_ALL=C bash -xc ': \"$S\"' 2>&1",
        "dash -xc ': \"$S\"' 2>&1",
        "echo $S",
        "echo \"$S\" | sed 's/$/\\r/'",
        'echo "$S" | grep --color=always -e Lw -e Rt',
        'printf %s "$S" | base64',
        'printf %s "$S" | xxd -p',
        'printf %s "$S" | xxd -p -u',
    ],
)
def test_a_printed_secret_becomes_one_marker(cloche, script):
    assert re.fullmatch(r"[+: $b'\"]*\[REDACTED\]['\"]?\s*", redacted(cloche, AWKWARD, script))


def test_percent_encoding_that_spares_only_letters_and_digits_is_hidden(cloche):
    script = """perl -e 'print $ENV{S} =~ s/([^a-z0-9])/sprintf "%%%02X", ord $1/gier'"""
    assert redacted(cloche, "sk-test_Zq8.Lw3", script) == MARKER


@pytest.mark.parametrize("secret", ["ghp_Zq8Lw3Vn7", "Zq8.Lw3.Vn7", "Zq8é" + string.punctuation])
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("operator", ["==", "=~"])
def test_a_traced_comparison_is_hidden(cloche, secret, locale, operator):
    script = f"""LC_ALL={locale} bash -xc '[[ a {operator} "$S" ]] || exit 0' 2>&1"""
    assert redacted(cloche, secret, script) == f"+ [[ a {operator} {MARKER} ]]\n+ exit 0\n"


def test_a_traced_secret_that_was_split_into_words_is_hidden(cloche):
    assert redacted(cloche, "Zq8 L$w3  it's #Vn7\nKd2", "bash -xc ': $S' 2>&1") == f"+ : {MARKER}\n"


def test_a_dump_of_few_plain_characters_is_hidden_wherever_it_is_cut(cloche):
    script = """printf '%s%s' .............. "$S" | od -c | sed '1s/^.*\\.//'; seq -s. 30"""
    assert redacted(cloche, "pqéüöäß", script).startswith(f"   {MARKER}\n")


@pytest.mark.parametrize("password", ["p@ssZq", "p@ssZq8"])
def test_a_short_password_is_hidden_in_a_padded_group_of_a_dump(cloche, password):
    output = redacted(cloche, f"password={password}", f"printf %s '{password}' | xxd -e; seq -s. 30")
    assert output.startswith(f"00000000: {MARKER}") and password not in output


def test_bash_s_backslash_quoting_is_hidden(cloche):
    assert redacted(cloche, "Zq8" + string.punctuation + " Lw3", 'printf %q "$S"') == MARKER


@pytest.mark.needs("go")
def test_go_s_forms_are_hidden(cloche):
    cloche.write("print.go", GO_PROGRAM)
    assert redacted(cloche, AWKWARD, "CGO_ENABLED=0 go run print.go").replace('"', "").split() == [MARKER] * 8


def test_a_basic_header_is_hidden(cloche):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        output = redacted(cloche, TOKEN, f'curl -sv -u "user:$S" 127.0.0.1:{server.server_port} 2>&1')
    assert re.search(r"Authorization: Basic dXNlcjp\[REDACTED\].?=*\r", output)


@pytest.mark.parametrize("encoder", ["base64", "basenc --base64url", "base64 -w 64 | sed 's/$/\\r/'"])
def test_base64_is_hidden_at_every_alignment(cloche, encoder):
    script = f'for n in $(seq 0 60); do printf "%*s%s\\n" $n "" "$S" | {encoder}; echo; done'
    for n, text in enumerate(re.split(r"\n\n", redacted(cloche, TOKEN, script).strip())):
        before, after = re.sub(r"\s", "", text).split(MARKER)
        assert len(before) == -(-n * 4 // 3) and len(after.rstrip("=")) <= 3
    assert n == 60


@pytest.mark.parametrize("script", ['echo "$S" | cat -n', 'echo "$S" | sed -n 3p', "echo $S"])
def test_no_line_of_a_key_shows(cloche, script):
    output = redacted(cloche, KEY, script)
    assert MARKER in output and not any(line[:8] in output for line in BODY.split())


def test_a_key_in_a_json_secret_is_hidden_and_braces_stay(cloche):
    account = json.dumps({"type": "service_account", "private_key": KEY}, indent=2)
    script = 'echo "{"; jq -nj "env.S | fromjson.private_key"; echo "}"'
    assert redacted(cloche, account, script) == "{\n" + MARKER + "\n}\n"


@pytest.mark.parametrize(
    "secret",
    [
        "postgres://app:p%40ss-Zq8@db/main",
        "name: main\nurl: postgres://app:p%40ss-Zq8@db/main",
        "amqp://one/main,amqp://app:p%40ss-Zq8@two/main",
        "[db]\nuser = app\npassword = p@ss-Zq8",
        "[db]\npassword = p@ss-Zq8 # since May",
        '[db]\npassword = "p\\u0040ss-Zq8"',
        "Server=db;User Id=app;Password=p@ss-Zq8;Encrypt=true",
        '# staging\nDATABASE={"password": "p@ss-Zq8"}',
        "host=db password=p@ss-Zq8 user=app",
        "jdbc:mysql://db/main?password=p@ss-Zq8&user=app",
    ],
)
def test_a_password_is_hidden_on_its_own(cloche, secret):
    assert redacted(cloche, secret, "echo app p@ss-Zq8") == f"app {MARKER}\n"


@pytest.mark.parametrize(
    "secret, text, hidden",
    [
        ('{"password": 83921746}', "83921746", True),
        ('{"project": 83921746}', "83921746", False),
        ('{"bus": "%s"}', "Endpoint=sb://bus.example.org/;Signature=Zq8Lw3Vn7", True),
        ('{"link": "%s"}', "https://example.org/file#Zq8Lw3Vn7Kd2Rt5", True),
        ('{"link": "%s"}', "https://accounts.example.org/o/oauth2/auth", False),
        ("password=correct horse battery", "correct", False),
    ],
)
def test_only_the_secret_parts_are_hidden(cloche, secret, text, hidden):
    assert redacted(cloche, secret.replace("%s", text), f"printf %s '{text}'") == (MARKER if hidden else text)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the C tests run this processor's own kernel")
@pytest.mark.outside_ci
@pytest.mark.needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
def test_the_arm64_kernel_agrees_with_the_oracle(tmp_path):
    sources = [
        *(SOURCE / f"tests/c/redact/{name}.c" for name in ["oracle", "brute_force", "disguises"]),
        SOURCE / "src/secret/looks.c",
        SOURCE / "src/secret/shapes.c",
        SOURCE / "src/secret/store.c",
        *SOURCE.glob("src/redact/*.c"),
    ]
    sources += [SOURCE / f"src/base/{name}.c" for name in ["arena", "buffer", "error", "text"]]
    flags = [
        "-O1",
        "-static",
        "-D_GNU_SOURCE",
        "-ffunction-sections",
        "-Wl,--gc-sections",
        "-Iinclude",
        "-Isrc",
    ]
    program = os.fspath(tmp_path / "oracle")
    subprocess.run(["aarch64-linux-gnu-gcc", *flags, *sources, "-o", program], cwd=SOURCE, check=True)
    subprocess.run(["qemu-aarch64", program, "100"], check=True)
