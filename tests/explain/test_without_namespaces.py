"""`cloche explain` on the back end that has no view, where the worker finds the host's names."""

from support.explanations import explain, follow

LANDLOCK = "--backend=landlock"


def test_what_it_allows_is_not_listed(cloche):
    file = cloche.write(cloche.home / "data")
    script = f"test -e {file} && ls {cloche.home} && touch made ~/own $TMPDIR/own && cat /etc/passwd"
    assert explain(cloche, LANDLOCK, "-C", ".", "sh", "-c", script, status=0).lines == []


def test_files_masks_and_hosts(cloche):
    file = cloche.write(cloche.home / "data", "found\n")
    results = cloche.mkdir(cloche.home / "results")
    cloche.write(".env", "A=b\n")
    command = [LANDLOCK, "-C", ".", "sh", "-c"]
    script = f"cat {file}; touch {results}/new"
    explanation = explain(cloche, *command, f"{script}; cat .env; getent hosts registry.example")
    assert explanation.lines[-1] == f"credential {cloche.dir}/.env; never suggested"
    assert explanation.launch.pop("allow_host") == ["registry.example"]
    assert explanation.launch == {"read": [str(file)], "write": [str(results)]}
    assert follow(cloche, explanation, *command, script).stdout == "found\n"


def test_a_forgotten_workspace(cloche):
    cloche.write("job")
    assert explain(cloche, LANDLOCK, "sh", "job").launch == {"workspace": str(cloche.dir)}
