"""--preset and `cloche presets`."""

import json

import pytest
from support import REPOSITORY
from support.schemas import validate
from support.standins import SECRET

SHIPPED = ["claude", "codex", "dev", "gemini", "github", "opencode"]


def save(cloche, name, **launch):
    return cloche.write(cloche.home / f".config/cloche/presets/{name}.json", json.dumps(launch))


def test_the_list_has_the_shipped_ones_and_the_user_s(cloche):
    own = save(cloche, "dev", description="mine\x1b[2J")
    cloche.write(own.with_name("damaged.json"), "{")
    cloche.write(own.with_name("notes.txt"))
    listed = {preset["name"]: preset for preset in json.loads(cloche("presets", "--json").stdout)}
    assert list(listed) == sorted([*SHIPPED, "damaged"])
    assert (listed["dev"]["path"], listed["dev"]["shipped"], listed["claude"]["shipped"]) == (
        str(own),
        False,
        True,
    )
    assert "dev       yours    mine\\x1b[2J\n" in cloche("presets").stdout


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_one_is_a_launch_file_that_shows_nothing_of_the_host(cloche, name):
    validate("launch", json.loads((REPOSITORY / f"presets/{name}.json").read_text()))
    launch = cloche.plan("--preset", name, "true")["launch"]
    assert not any(launch[key] for key in ["read", "write", "volume", "allow_host", "workspace"])


def test_all_shipped_ones_combine_and_the_worker_holds_no_key(cloche):
    names = "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "GH_TOKEN"
    options = [*(f"--preset={name}" for name in SHIPPED), *(f"--secret={name}" for name in names)]
    env = {name: SECRET + name for name in names}
    values = cloche.run(*options, "--relay=anthropic", "printenv", *names, env=env).stdout.split()
    assert len(values) == 4 and all(value.endswith("-placeholder") for value in values)


def test_none_is_loaded_unasked(cloche):
    before = cloche.plan("-C", ".", "true")
    for name in "default", "dev", "true":
        save(cloche, name, env={"A": "1"})
    cloche.write("mine.json", "{}")
    assert cloche.plan("-C", ".", "true") == before
    assert "there is no preset mine" in cloche.refused("run", "--preset=mine", "true")


def test_later_ones_win_and_files_and_options_win_over_them(cloche):
    save(cloche, "base", env=dict.fromkeys("ABCD", "base"), allow_port=[1], timeout="1s")
    save(cloche, "more", env=dict.fromkeys("BCD", "more"), allow_port=[2], preset="base")
    cloche.write("launch.json", json.dumps({"env": dict.fromkeys("CD", "file"), "preset": ["base", "more"]}))
    launch = cloche.plan("-eD=option", "--timeout=2s", "--spec=launch.json", "--preset=base", "true")[
        "launch"
    ]
    assert [launch["env"][name] for name in "ABCD"] == ["base", "more", "file", "option"]
    assert (launch["allow_port"], launch["limits"]["timeout_ms"]) == ([1, 2], 2000)


def test_the_user_s_replaces_a_shipped_one_or_builds_on_it(cloche):
    save(cloche, "claude", env={"A": "1"})
    assert cloche.plan("--preset=claude", "--preset=claude", "true")["launch"]["relays"] == []
    save(cloche, "claude", env={"A": "1"}, preset="claude")
    launch = cloche.plan("--preset=claude", "true")["launch"]
    assert (launch["env"]["A"], len(launch["relays"])) == ("1", 2)


def test_a_circle_ends_and_a_long_chain_is_refused(cloche):
    for number in range(20):
        save(cloche, f"p{number}", preset=f"p{number + 1}" if number < 19 else "p10")
    cloche.run("--preset=p10", "true")
    assert "cloche: --preset" in cloche.refused("run", "--preset=p0", "true")


def test_xdg_config_home_names_the_folder_and_editors_marks_do_no_harm(cloche):
    cloche.write("config/cloche/presets/mine.json", '\ufeff{\r\n"env": {"A": "1"}\r\n}\r\n')
    assert (
        cloche.sh("echo $A", "--preset=mine", env={"XDG_CONFIG_HOME": str(cloche.dir / "config")}).stdout
        == "1\n"
    )


def test_secret_still_declares(cloche):
    assert (
        cloche.sh("echo $KEY", "--preset=dev", "--secret=KEY", env={"KEY": SECRET}).stdout == "[REDACTED]\n"
    )


@pytest.mark.parametrize(
    "name, cause",
    [
        ("claud", "did you mean claude?"),
        ("../presets/dev", "goes to --spec"),
        ("damaged", "damaged.json: unknown key"),
        ("dev", "No such file"),
        ("claude", "ANTHROPIC_API_KEY"),
    ],
)
def test_a_mistake_is_named(cloche, name, cause):
    cloche.host("ln", "-s", "missing", save(cloche, "damaged", colour="green").with_name("dev.json"))
    assert cause in cloche.refused("run", "--preset", name, "true")


def test_an_optional_relay_counts_only_with_its_secret(cloche):
    def upstreams(*options):
        return [
            relay["upstream"]
            for relay in cloche.plan("--preset=opencode", *options, "true")["launch"]["relays"]
        ]

    assert upstreams() == []
    assert upstreams("--secret=OPENAI_API_KEY") == ["https://api.openai.com/v1"]


def test_a_worker_can_write_no_preset_for_the_next_launch(cloche):
    cloche.env["XDG_CONFIG_HOME"] = str(cloche.dir / "config")
    script = "echo {} >config/cloche/presets/dev.json || mv config other || echo no"
    assert cloche.sh(f"mkdir -p config/cloche/presets; {script}", "-C", ".").stdout == "no\n"


def test_a_batch_takes_them_in_its_lines_and_as_an_option(cloche):
    save(cloche, "mine", env={"A": "preset", "B": "preset"})
    job = {"name": "a", "program": "sh", "args": ["-c", "echo $A $B $TZ"], "preset": "dev"}
    cloche.write("jobs.jsonl", json.dumps(job))
    cloche("batch", "jobs.jsonl", "--out=out", "-eB=option", "--preset=mine", env={"TZ": "Asia/Tokyo"})
    assert (cloche.dir / "out/logs/a.out").read_text() == "preset option Asia/Tokyo\n"


def test_one_that_names_itself_needs_a_shipped_one_to_build_on(cloche):
    save(cloche, "mine", preset="mine")
    assert "mine names itself" in cloche.run("--preset=mine", "true", status=125).stderr
