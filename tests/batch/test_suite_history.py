"""What a suite hides from an implementation may be in git's history too."""

import json

import pytest


@pytest.mark.parametrize("tracked", ["suite.json", "other"])
def test_a_tracked_suite_file_hides_the_repository(cloche, tracked):
    def plain(*command, **settings):
        return {"protocol": "none", "program": command[0], "args": command[1:], **settings}

    cloche.write("maker.json", json.dumps(plain("touch", "{dataset}/x")))
    cloche("dataset", "--materializer=maker.json", "--out=data")
    suite = {
        "datasets": {"data": "../data"},
        "implementations": {"lister": plain("ls", "w/.git", workspace="..")},
        "evaluator": plain("echo", "{}"),
    }
    cloche.write("w/suite.json", json.dumps(suite))
    cloche.write("w/other", "")
    cloche.host("sh", "-c", f"git init -q w && git -C w add {tracked}")
    cloche("suite", "w/suite.json", "--out=out")
    [log] = cloche.dir.glob("out/attempts/**/implementation.stdout")
    assert ("HEAD" in log.read_text()) == (tracked == "other")
