"""--tool gives a program in a prefix of its own what it needs, whoever installed it there."""

import shutil
from pathlib import Path

import pytest

from sandbox.test_tools import hidden, on_path, script

PROGRAM = '#include <stdio.h>\nint outer(void);\nint main(void) { printf("%d\\n", outer()); }'
SOURCES = {
    "inner": "int inner(void) { return 7; }",
    "outer": "int inner(void); int outer(void) { return inner(); }",
}


def compile_c(cloche, source, output, *options):
    cloche.mkdir(output.parent)
    cloche.host("cc", "-xc", "-", "-xnone", "-o", output, *options, input=source)
    return output


def install(cloche, program, outer, inner, *options):
    """A program that needs a library in `outer`, which needs one in `inner`. `options` are its own."""
    compile_c(cloche, SOURCES["inner"], inner / "libinner.so", "-shared")
    own_path = [] if "-Wl,--disable-new-dtags" in options else [f"-Wl,-rpath,{inner}"]
    compile_c(cloche, SOURCES["outer"], outer / "libouter.so", "-shared", f"-L{inner}", "-linner", *own_path)
    return compile_c(cloche, PROGRAM, program, f"-L{outer}", "-louter", *options)


def test_a_prefix_with_libraries_is_shown_without_its_settings(cloche):
    prefix = cloche.home / "software/tool"
    install(cloche, prefix / "bin/tool", prefix / "lib", prefix / "lib", "-Wl,-rpath,$ORIGIN/../lib")
    cloche.write(prefix / "share/data", "data\n")
    cloche.write(prefix / "etc/login", "private")
    env = on_path(prefix / "bin")
    assert cloche.sh(f"tool; cat {prefix}/share/data", "--tool=tool", env=env).stdout == "7\ndata\n"
    hidden(cloche, "--tool=tool", env=env)


@pytest.mark.parametrize("tags", ["enable", "disable"])
def test_libraries_in_other_prefixes_are_shown_alone(cloche, tags):
    outer, inner = cloche.home / "store/outer/lib", cloche.home / ".local/lib"
    options = f"-Wl,--{tags}-new-dtags", f"-Wl,-rpath,{outer}:{inner}"
    program = install(cloche, cloche.home / ".local/bin/tool", outer, inner, *options)
    for folder in outer, inner:
        cloche.write(folder / "other", "private")
    assert cloche.run(program).stdout == "7\n"
    hidden(cloche, "--tool", program, env={})


def test_a_planted_program_shows_only_libraries(cloche):
    keys = cloche.home / ".ssh"
    program = install(cloche, cloche.dir / "bin/tool", keys, keys, f"-Wl,-rpath,{keys}")
    cloche.write(keys / "libouter.so", "private")
    hidden(cloche, "-C", ".", "--tool", program, env={})


def test_a_damaged_program_is_the_workers_trouble(cloche):
    whole = Path("/bin/true").read_bytes()
    for size in 20, 70, 900, len(whole) // 2:
        cloche.run("--tool", cloche.write("tool", whole[:size], 0o755), "true")


def test_a_checkout_is_no_installation(cloche):
    project = cloche.home / "project-1.2"
    cloche.mkdir(project / ".git")
    cloche.write(project / "lib/settings", "private")
    hidden(cloche, "--tool", script(cloche, project / "bin/tool", "true"), env={})


def test_homebrew(cloche):
    root = cloche.home / ".linuxbrew"
    for name in "opt/outer", "opt/inner":
        (cloche.mkdir(root / "opt") / Path(name).name).symlink_to(cloche.mkdir(root / f"Cellar/{name[4:]}/1"))
    loader = shutil.copy(
        next(Path("/lib").glob("*/ld-linux-*64*.so.*")), cloche.mkdir(root / "lib") / "ld.so"
    )
    options = f"-Wl,-rpath,{root}/opt/outer/lib", f"-Wl,--dynamic-linker={loader}"
    install(
        cloche, root / "Cellar/tool/2.1/bin/tool", root / "opt/outer/lib", root / "opt/inner/lib", *options
    )
    (cloche.mkdir(root / "bin") / "tool").symlink_to("../Cellar/tool/2.1/bin/tool")
    cloche.write(root / "opt/outer/share/data", "data\n")
    for name in "etc/my.cnf", "var/database":
        cloche.write(root / name, "private")
    env = on_path(root / "bin")
    assert cloche.sh(f"tool; cat {root}/opt/outer/share/data", "--tool=tool", env=env).stdout == "7\ndata\n"
    hidden(cloche, "--tool=tool", env=env)


def test_a_managed_tool_of_any_shape(cloche):
    root = cloche.home / ".local/share/mise/installs/dotnet/8"
    script(cloche, root / "dotnet", 'cat "${0%/*}/host/part"')
    cloche.write(root / "host/part", "part\n")
    for name in ".token", "etc/login", "../../other/1/file":
        cloche.write(root / name, "private")
    assert cloche.run("dotnet", env=on_path(root)).stdout == "part\n"
    hidden(cloche, "--tool=dotnet", env=on_path(root))


@pytest.mark.parametrize("profile", ["governed", "trusted"])
def test_asdf(cloche, profile):
    root = cloche.home / ".asdf"
    pick = """version=${ASDF_TOOL_VERSION:-$(cut -d' ' -f2 ~/.tool-versions)}
        exec "$ASDF_DATA_DIR/installs/$2/$version/bin/$2" """
    manager = script(cloche, cloche.home / "bin/asdf", pick)
    script(
        cloche, root / "shims/tool", '# asdf-plugin: tool 1\nexec asdf exec "tool" "$@"', "/usr/bin/env bash"
    )
    for version in "1", "2":
        script(cloche, root / f"installs/tool/{version}/bin/tool", f"echo {version}")
    cloche.write(cloche.home / ".tool-versions", "tool 1\n")
    env = on_path(root / "shims", manager.parent)
    assert cloche.run("--profile", profile, "tool", env={**env, "ASDF_TOOL_VERSION": "2"}).stdout == "2\n"
    assert cloche.run("tool", env=env).stdout == "1\n"


def test_mise_gets_its_tools_and_none_of_its_variables(cloche):
    root = cloche.home / ".local/share/mise"
    manager = script(
        cloche, cloche.home / ".local/bin/mise", 'cat "$MISE_GLOBAL_CONFIG_FILE" "$MISE_DATA_DIR"/inst*/a'
    )
    (cloche.mkdir(root / "shims") / "tool").symlink_to(manager)
    cloche.write(root / "installs/a", "installed\n")
    cloche.write(
        cloche.home / ".config/mise/config.toml", '[env]\nA = "private"\n[tools]\ntool = "1"\n[tasks]\nb=1'
    )
    assert cloche.run("tool", env=on_path(root / "shims")).stdout == '[tools]\ntool = "1"\ninstalled\n'


@pytest.mark.needs("rbenv")
def test_rbenv(cloche):
    root = cloche.home / ".rbenv"
    for version in "3.1.0", "3.2.0":
        script(cloche, root / f"versions/{version}/bin/ruby", f"echo {version}")
    cloche.host("sh", "-c", "rbenv rehash && rbenv global 3.1.0")
    env = on_path(root / "shims")
    assert cloche.run("ruby", env=env).stdout == "3.1.0\n"
    assert cloche.run("ruby", env={**env, "RBENV_VERSION": "3.2.0"}).stdout == "3.2.0\n"


@pytest.mark.needs("mvn")
@pytest.mark.parametrize("place", [".sdkman/candidates/maven/3.8.7", "apache-maven-3.8.7"])
def test_maven_from_sdkman_or_an_archive(cloche, place):
    root = cloche.home / place
    cloche.host("cp", "-RL", "/usr/share/maven/.", cloche.mkdir(root))
    (root.parent / "current").symlink_to(root.name)
    cloche.write(root / "conf/settings.xml", "private")
    env = on_path(root.parent / "current/bin")
    assert f"Maven home: {root.parent}" in cloche.run("mvn", "--version", env=env).stdout
    hidden(cloche, "--tool=mvn", env=env)
