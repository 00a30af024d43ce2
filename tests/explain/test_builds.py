"""Real builds: a few lines, and a launch file with which each then succeeds."""

import json

import pytest

from support.explanations import explain, follow


def test_make(cloche):
    for number in range(6):
        cloche.write(f"vendor/include/part{number}.h", f"#define PART{number} {number}\n")
        cloche.write(
            f"app/part{number}.c",
            f"#include <stdio.h>\n#include <part{number}.h>\nint part{number} = PART{number};\n",
        )
    cloche.write("app/Makefile", "CPPFLAGS = -I../vendor/include\nall: $(patsubst %.c,%.o,$(wildcard *.c))\n")
    command = ["-C", "app", "make", "-k"]
    explanation = explain(cloche, *command, status=2)
    # The compiler drops a folder of headers that it does not find.
    assert explanation.lines == [
        f"missing {cloche.dir}/vendor/include; add --read {cloche.dir}/vendor/include"
    ]
    assert explain(cloche, "--read=vendor/include", *command, status=0).lines == []
    follow(cloche, explanation, *command, "-B")


def test_python(cloche):
    library = cloche.write("shared/helpers/__init__.py", "from . import more\n").parents[1]
    cloche.write("shared/helpers/more.py")
    cloche.write("app/main.py", "import helpers, json, ssl, tempfile\nopen('result', 'w')\n")
    command = ["-C", "app", "--profile=strict", "-e", f"PYTHONPATH={library}", "python3", "main.py"]
    first = explain(cloche, *command, status=1)
    assert first.launch == {"read": [str(library)]}
    second = explain(cloche, "--read", library, *command, status=1)
    assert second.launch == {"write": [f"{cloche.dir}/app"]}
    follow(cloche, second, "--read", library, *command)


@pytest.mark.needs("node", "npm")
def test_npm(cloche):
    cloche.write("node_modules/left/index.js", "require('./more')\n")
    cloche.write("node_modules/left/more.js")
    package = {"scripts": {"test": "node -e 'require(\"left\")'"}, "dependencies": {"right": "1"}}
    cloche.write("app/package.json", json.dumps(package))
    cloche.write("app/.npmrc", "registry=https://registry.example\nupdate-notifier=false\n")
    explanation = explain(cloche, "-C", "app", "npm", "test", status=1)
    assert explanation.launch == {"read": [f"{cloche.dir}/node_modules"]}
    follow(cloche, explanation, "-C", "app", "npm", "test")
    install = ["npm", "install", "--fetch-retries=0"]
    assert explain(cloche, "-C", "app", *install, status=1).launch["allow_host"] == ["registry.example"]


@pytest.mark.needs("cargo")
def test_cargo(cloche):
    package = '[package]\nname = "{}"\nversion = "0.1.0"\n'
    cloche.write("shared/Cargo.toml", package.format("shared"))
    cloche.write("shared/src/lib.rs")
    cloche.write(
        "app/Cargo.toml", package.format("app") + '[dependencies]\nshared = { path = "../shared" }\n'
    )
    cloche.write("app/src/main.rs", "fn main() {}\n")
    command = ["-C", "app", "cargo", "check", "--offline"]
    explanation = explain(cloche, *command, status=101)
    assert explanation.launch == {"read": [f"{cloche.dir}/shared"]} and len(explanation.lines) == 1
    follow(cloche, explanation, *command)


@pytest.mark.outside_ci
@pytest.mark.needs("mvn")
def test_maven(cloche):
    parent = "<groupId>sample</groupId><artifactId>parent</artifactId><version>1</version>"
    project = "<project><modelVersion>4.0.0</modelVersion>{}</project>"
    repository = cloche.home / ".m2/repository"
    cloche.write(
        repository / "sample/parent/1/parent-1.pom", project.format(parent + "<packaging>pom</packaging>")
    )
    cloche.write("pom.xml", project.format(f"<parent>{parent}</parent><artifactId>app</artifactId>"))
    offline = ["-C", ".", "mvn", "--batch-mode", "--offline", "validate"]
    explanation = explain(cloche, *offline, status=1)
    assert explanation.launch == {"volume": [f"{repository}:{{worker}}/home/.m2/repository:ro"]}
    follow(cloche, explanation, *offline)
    mirror = "<id>all</id><mirrorOf>*</mirrorOf><url>https://maven.example.org/</url>"
    cloche.write("settings.xml", f"<settings><mirrors><mirror>{mirror}</mirror></mirrors></settings>")
    online = explain(cloche, "-C", ".", "mvn", "--batch-mode", "-s", "settings.xml", "validate", status=1)
    assert online.launch == {"allow_host": ["maven.example.org"]}
