"""--tool shows an installation and nothing around it. Each layout is made here, as its installer would."""

import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.both_users

PYTHON = Path("/usr/bin/python3").resolve()
PREFIX = "import sys; print(sys.base_prefix)"


def script(cloche, path, text, interpreter="/bin/sh"):
    return cloche.write(path, f"#!{interpreter}\n{text}\n", 0o755)


def on_path(*folders):
    return {"PATH": ":".join([*map(str, folders), "/usr/bin", "/bin"])}


def install_python(cloche, prefix):
    """Debian's interpreter, which finds its library from where it lies."""
    shutil.copy(PYTHON, cloche.mkdir(prefix / "bin"))
    for name in "python", "python3":
        (prefix / "bin" / name).symlink_to(PYTHON.name)
    for entry in Path("/usr/lib", PYTHON.name).iterdir():
        (cloche.mkdir(prefix / "lib" / PYTHON.name) / entry.name).symlink_to(entry)
    return prefix


def virtual_environment(cloche, base, path, *options):
    cloche.host(base / "bin/python3", "-m", "venv", "--without-pip", *options, path)
    cloche.write(path / "lib" / PYTHON.name / "site-packages/package.py", PREFIX)
    return script(cloche, path / "bin/pip", "import package", path / "bin/python3")


@pytest.fixture
def base(cloche):
    return install_python(cloche, cloche.home / ".pyenv/versions/3")


def hidden(cloche, *options, env):
    """Asserts that no file in the home directory that says "private" can be read."""
    search = ["--", "grep", "-rlsxI", "private", cloche.home]
    assert cloche.run(*options, *search, env=env, status=None).stdout == ""
    assert cloche.run(*options, "--profile", "trusted", *search, env=env).stdout


@pytest.mark.parametrize("options", [[], ["--copies"]])
def test_a_virtual_environment_brings_its_base(cloche, base, options):
    virtual_environment(cloche, base, cloche.dir / ".venv", *options)
    assert cloche.run("-C", ".", ".venv/bin/pip").stdout == f"{base}\n"
    assert cloche.run("--profile", "restricted", ".venv/bin/pip").stdout == f"{base}\n"
    cloche.run("-C", ".", ".venv/bin/python", "-c", "open('.venv/lib/new', 'w')")


def test_pipx_links_lead_to_their_environment(cloche, base):
    folder, environment = cloche.mkdir(cloche.home / ".local/bin"), cloche.home / ".local/pipx/venvs/a"
    (folder / "tool").symlink_to(virtual_environment(cloche, base, environment))
    cloche.write(environment / "pip.conf", "private")
    assert cloche.run("tool", env=on_path(folder)).stdout == f"{base}\n"
    hidden(cloche, "--tool", "tool", env=on_path(folder))


@pytest.mark.parametrize("profile", ["governed", "trusted"])
def test_pyenv(cloche, base, profile):
    root = cloche.home / ".pyenv"
    install_python(cloche, root / "versions/other")
    cloche.write(root / "version", "3")
    pick = 'exec "$PYENV_ROOT/versions/${PYENV_VERSION:-$(cat "$PYENV_ROOT/version")}/bin/$@"'
    pyenv = script(cloche, root / "libexec/pyenv", pick, "/usr/bin/env bash")
    script(cloche, root / "shims/python3", f'exec {pyenv} "${{0##*/}}" "$@"', "/usr/bin/env bash")
    env = on_path(root / "shims")
    assert cloche.python(PREFIX, "--profile", profile, env=env).stdout == f"{base}\n"
    other = cloche.python(PREFIX, "--profile", profile, env={**env, "PYENV_VERSION": "other"})
    assert other.stdout == f"{root}/versions/other\n"


def test_conda(cloche):
    root = install_python(cloche, cloche.home / "miniforge3")
    cloche.write(root / "conda-meta/history")
    for name in ".condarc", "etc/conda/activate.d/keys.sh", "envs/other/file":
        cloche.write(root / name, "private")
    assert cloche.python(PREFIX, env=on_path(root / "bin")).stdout == f"{root}\n"
    hidden(cloche, "--tool", "python3", env=on_path(root / "bin"))


def npm_package(cloche, prefix, name, command):
    package = prefix / "lib/node_modules" / name
    cloche.write(package / "node_modules/needed/index.js", "console.log(process.execPath)")
    script(cloche, package / "bin/cli.js", "require('needed')", "/usr/bin/env node")
    (cloche.mkdir(prefix / "bin") / command).symlink_to(f"../lib/node_modules/{name}/bin/cli.js")


@pytest.fixture
def nvm(cloche):
    prefix = cloche.home / ".nvm/versions/node/v1"
    shutil.copy("/usr/bin/node", cloche.mkdir(prefix / "bin"))
    npm_package(cloche, prefix, "npm", "npm")
    return prefix


@pytest.mark.needs("node")
def test_nvm(cloche, nvm):
    cloche.write(nvm / "etc/npmrc", "private")
    assert cloche.run("-C", ".", "npm", "test", env=on_path(nvm / "bin")).stdout == f"{nvm}/bin/node\n"
    assert cloche.sh("npm", "--tool", "node", env=on_path(nvm / "bin")).stdout == f"{nvm}/bin/node\n"
    hidden(cloche, "--tool", "npm", env=on_path(nvm / "bin"))


@pytest.mark.needs("node")
def test_a_global_npm_command_finds_the_callers_node(cloche, nvm):
    prefix = cloche.home / ".npm-global"
    npm_package(cloche, prefix, "@scope/name", "command")
    cloche.write(prefix / "lib/node_modules/@scope/other/file", "private")
    env = on_path(prefix / "bin", nvm / "bin")
    assert cloche.run("command", env=env).stdout == f"{nvm}/bin/node\n"
    hidden(cloche, "--tool", "command", env=env)


@pytest.fixture
def rustup(cloche):
    """The caller's variables, for a `cargo` that runs its arguments."""
    pick = 'exec "$RUSTUP_HOME/toolchains/$(cat "$RUSTUP_HOME/settings.toml")/bin/${0##*/}" "$@"'
    folder = script(cloche, cloche.home / ".cargo/bin/rustup", pick).parent
    (folder / "cargo").symlink_to("rustup")
    cloche.write(cloche.home / ".rustup/settings.toml", "stable")
    script(cloche, cloche.home / ".rustup/toolchains/stable/bin/cargo", 'eval "$@"')
    return on_path(folder)


@pytest.mark.parametrize("profile", ["governed", "trusted"])
def test_rustup(cloche, rustup, profile):
    for name in "credentials.toml", "config.toml":
        cloche.write(cloche.home / ".cargo" / name, "private")
    cloche.write("Makefile", "all:\n\t@cargo echo built\n")
    options = ["-C", ".", "--profile", profile]
    assert cloche.run(*options, "cargo", "echo tested", env=rustup).stdout == "tested\n"
    assert cloche.run(*options, "--tool", "cargo", "make", env=rustup).stdout == "built\n"
    hidden(cloche, "--tool", "cargo", env=rustup)


def test_downloaded_crates_are_there_without_a_network(cloche, rustup):
    cloche.write(cloche.home / ".cargo/registry/cache/a.crate")
    probe = "cd ~; mkdir -p .cargo/registry/src && find .cargo -name '*.crate' ! -writable | wc -l"
    assert cloche.run("cargo", probe, env=rustup).stdout == "1\n"
    assert cloche.run("--network", "host", "cargo", probe, env=rustup).stdout == "0\n"
    assert cloche.run("-v", ".:/data", "cargo", probe, env=rustup).stdout == "1\n"
    for home in "{worker}/home", "{worker}/home/.cargo", "/worker/home":
        assert cloche.run("-v", f".:{home}", "cargo", probe, env=rustup).stdout == "0\n"


@pytest.mark.parametrize("prefix", [".local", "."])
def test_a_shared_prefix_gives_the_one_file(cloche, prefix):
    folder = script(cloche, cloche.home / prefix / "bin/tool", "echo ran").parent
    for name in "bin/other", "lib/python3.11/file", "share/keyrings/login", "pyvenv.cfg":
        cloche.write(folder.parent / name, "private")
    assert cloche.run("tool", env=on_path(folder)).stdout == "ran\n"
    hidden(cloche, "--tool", "tool", env=on_path(folder))


def test_a_planted_environment_shows_nothing(cloche):
    keys = cloche.write(cloche.home / ".ssh/key", "private").parent
    cloche.write(".venv/pyvenv.cfg", f"home = {keys}\n")
    script(cloche, ".venv/bin/pip", "", keys / "key")
    for name in "lib", "share", "bin/python":
        (cloche.dir / ".venv" / name).symlink_to(keys)
    hidden(cloche, "-C", ".", "--tool", ".venv/bin/pip", env={})


def test_scripts_that_interpret_each_other_are_an_error(cloche):
    script(cloche, "a", "", cloche.dir / "b")
    script(cloche, "b", "", cloche.dir / "a")
    assert "cannot run" in cloche.refused("run", "./a", status=126)


def test_a_missing_tool_is_refused(cloche):
    assert "absent: not found in PATH" in cloche.refused("run", "--tool", "absent", "true")


@pytest.mark.needs("node", "java")
def test_node_java_and_a_c_build_start(cloche):
    cloche.write("A.java", "class A { public static void main(String[] a) { System.out.println(2); } }")
    cloche.write("a.c", '#include <stdio.h>\nint main(void) { puts("3"); }')
    assert cloche.sh("node -p 1 && java A.java && cc a.c && ./a.out", "-C", ".").stdout == "1\n2\n3\n"
