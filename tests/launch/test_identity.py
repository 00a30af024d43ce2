"""`cloche plan`: the resolved launch and its identity."""

import base64
import hashlib
import json
import shutil
from pathlib import Path

import pytest
from support.cloche import Argument
from support.launches import TOKEN


def utf16(text: str) -> bytes:
    return text.encode("utf-16-be")


def sort_as_utf16(value):
    if isinstance(value, dict):
        return {key: sort_as_utf16(value[key]) for key in sorted(value, key=utf16)}
    assert not isinstance(value, float), "Python does not write fractions as RFC 8785 does"
    return [sort_as_utf16(item) for item in value] if isinstance(value, list) else value


def identity_of(launch):
    canonical = json.dumps(sort_as_utf16(launch), ensure_ascii=False, separators=(",", ":"))
    return "cloche1-launch-" + hashlib.sha256(b"launch\0" + canonical.encode()).hexdigest()


def identity(cloche, *arguments, **options):
    return cloche.plan(*arguments, **options)["identity"]


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


@pytest.mark.parametrize(
    "launch",
    [
        ["true"],
        ["-C", ".", "--timeout=1.5s", "--log-limit=1M", "-e", "B=2", "-e", "a=1", "--secret=S", "true"],
        ["echo", 'é€😀 "\\/ \x01\x1f\x7f\b\f\n\r\t\u2028', b"\xff"],
    ],
    ids=["plain", "settings", "escapes"],
)
def test_the_identity_is_the_hash_of_the_canonical_launch(cloche, launch):
    plan = cloche.plan(*launch)
    assert plan == {"identity": identity_of(plan["launch"]), "launch": plan["launch"]}


def test_plan_needs_no_secret_and_starts_nothing(cloche):
    secrets = ["--secret=A", "--secret=B=file:missing", "--secret-as-file=C", "-e", "D={secret}"]
    launch = json.dumps(cloche.plan("--profile=trusted", "-C", ".", *secrets, "touch", "ran")["launch"])
    assert launch.count('"{secret}"') == 3 and launch.count('"{secret_file}"') == 1
    assert list(cloche.dir.iterdir()) == list(cloche.tmp.iterdir()) == []


def test_it_holds_templates_and_no_hidden_value(cloche):
    cloche.write("values.env", "FILED=filed-value\n")
    options = ["-C", ".", "--env-file=values.env", "-e", "IMPORTED", "--secret=S", "-e", "OUT={worker}/out"]
    command = ["-e", f"DATA={cloche.dir}/data", "echo", cloche.dir / "argument"]
    text = json.dumps(cloche.plan(*options, *command, env={"IMPORTED": "imported-value", "S": TOKEN}))
    for template in "{worker}/out", "{workspace}/data", "{workspace}/argument", "{imported}", "{secret}":
        assert f'"{template}"' in text
    for hidden in "filed-value", "imported-value", TOKEN, str(cloche.dir.parent):
        assert hidden not in text


def test_bytes_that_are_not_utf8_are_base64(cloche):
    assert base64.b64encode(b"a\xff").decode() in json.dumps(cloche.plan("echo", b"a\xff"))


def test_it_is_the_same_for_any_hidden_values_or_private_root(cloche):
    identities = set()
    for name in "first", "second":
        cloche.write("values.env", f"FILED={name}\n")
        options = ["--env-file=values.env", "-e", "IMPORTED", f"--secret=S=env:{name}"]
        root = ["--private-root", cloche.mkdir(name)]
        identities.add(identity(cloche, *options, *root, "true", env={"IMPORTED": name, name: name}))
    assert len(identities) == 1


def test_it_is_the_same_wherever_the_checkout_is_and_whatever_is_masked_by_default(cloche):
    cloche.write("one/job", "#!/bin/sh\n", 0o755)
    cloche.write("one/data/file", "text")
    cloche.write("one/values.env", "A=1")
    cloche.host("cp", "-r", "one", "another")
    cloche.write("another/.env", "A=1")
    identities = set()
    for folder in cloche.dir / "one", cloche.dir / "another":
        options = [
            "-C",
            ".",
            "--input=data",
            "--write=data",
            "--env-file=values.env",
            "-e",
            f"IN={folder}/data",
        ]
        identities.add(identity(cloche, *options, "./job", folder / "data/file", cwd=folder))
    assert len(identities) == 1


def test_the_order_of_variables_and_the_record_do_not_enter_it(cloche):
    first = identity(cloche, "-e", "A=1", "-e", "B=2", "true")
    assert identity(cloche, "-e", "B=2", "-e", "A=0", "-e", "A=1", "--record=r.json", "true") == first


def test_every_setting_changes_it(cloche):
    cloche.write("data")
    settings = ["", "-eA=1", "-eA=2", "-eB=1", "-eA", "--secret=A", "--secret-as-file=A", "-eA={worker}/a"]
    settings += [
        "--override=TZ=CET",
        "--umask=022",
        "--profile=strict",
        "--profile=trusted",
        "--network=host",
    ]
    settings += [
        "--read=data",
        "--write=data",
        "--input=data",
        "-C.",
        "--timeout=1",
        "--timeout=2",
        "--grace=1",
    ]
    settings += ["--log-limit=1"]
    identities = {identity(cloche, *setting.split(), "true", env={"A": "1"}) for setting in settings}
    assert len(identities) == len(settings)


def test_arguments_that_look_alike_differ(cloche):
    lists: list[list[Argument]] = [
        [],
        [""],
        ["a b"],
        ["a", "b"],
        [cloche.dir],
        ["{workspace}"],
        ["{{workspace}"],
        ["\\{workspace}"],
    ]
    lists += [[f"{cloche.dir}x"], ["{workspace}x"], [b"\xff"], ["/w=="], ['{"base64":"/w=="}']]
    assert len({identity(cloche, "-C.", "echo", *arguments) for arguments in lists}) == len(lists)


def test_a_path_that_only_begins_like_the_workspace_stays_as_it_is(cloche):
    assert f'"{cloche.dir}-other"' in json.dumps(cloche.plan("-C.", "echo", f"{cloche.dir}-other"))


def test_it_holds_the_hashes_of_the_program_its_script_and_its_inputs(cloche):
    files = [cloche.write(f"project/{name}", name) for name in ["job.sh", "input", "second-argument"]]
    text = json.dumps(cloche.plan("-C", "project", "--input", files[1], "sh", "job.sh", files[2]))
    assert [sha256(path) in text for path in [shutil.which("sh"), *files]] == [True, True, True, False]


@pytest.mark.parametrize(
    "change",
    ["echo x >> data/a/file", "mv data/a/file data/a/moved", "touch data/new", "ln -sfn b data/link"],
)
def test_any_change_in_an_input_tree_changes_it(cloche, change):
    cloche.write("data/a/file", "text")
    cloche.host("ln", "-s", "a", "data/link")
    before = identity(cloche, "--input=data", "true")
    cloche.host("touch", "-d", "2001-01-01", "data/a/file")
    assert identity(cloche, "--input=data", "true") == before
    cloche.host("sh", "-c", change)
    assert identity(cloche, "--input=data", "true") != before


def test_files_are_hashed_only_for_an_identity(cloche):
    cloche.write("unreadable", mode=0)
    cloche.run("--input=unreadable", "true")
    assert "unreadable" in cloche.refused("plan", "--input=unreadable", "true")


def test_a_fifo_as_the_first_argument_is_not_opened(cloche):
    cloche.host("mkfifo", "fifo")
    assert identity(cloche, "-C.", "cat", "fifo").startswith("cloche1-launch-")


def test_the_protocol_enters_the_identity(cloche):
    for name, protocol in [("plain.json", "none"), ("speaking.json", 1)]:
        cloche.write(name, json.dumps({"version": 1, "program": "true", "protocol": protocol}))
    assert identity(cloche, "--spec=speaking.json") == identity(cloche, "true")
    assert identity(cloche, "--spec=plain.json") != identity(cloche, "true")
