"""A link, a #! line or a library's name that a worker could have written shows none of the caller's own."""

import shutil

import pytest

from sandbox.test_installations import install
from sandbox.test_tools import PREFIX, install_python, on_path, script, virtual_environment

pytestmark = pytest.mark.both_users

WAYS = {
    "link": "ln -s {tool} build",
    "folder": "ln -s {tool.parent} folder; ln -s folder/{tool.name} build",
    "chain": "ln -s {tool} 0; for i in $(seq 20); do ln -s $((i - 1)) $i; done; ln -s 20 build",
    "interpreter": "echo '#!{tool}' >build; chmod +x build",
    "env": "echo '#!/usr/bin/env {tool}' >build; chmod +x build",
    "shim": "mkdir shims; printf '#!/bin/sh\\nexec {tool}' >shims/a; chmod +x shims/a; ln -s shims/a build",
}


def plant(cloche, way, tool):
    cloche.host("sh", "-c", WAYS[way].format(tool=tool))


@pytest.mark.parametrize("way", WAYS)
def test_a_planted_way_shows_no_program_unless_that_is_named(cloche, way):
    tool = script(cloche, cloche.home / "own/tool", "echo ran")
    plant(cloche, way, tool)
    for launch in ["-C", "."], ["-C", ".", "--profile=restricted"], ["--write", "."]:
        message = cloche.refused("run", *launch, "./build")
        assert f"leads to {tool}; if you mean that, name it with --tool" in message
    cloche.refused("run", "-C", ".", "--tool", "./build", "true")
    for option in f"--tool={tool}", f"--read={tool}", f"--read={tool.parent}", "--profile=trusted":
        assert cloche.run("-C", ".", option, "./build").stdout == "ran\n"


def test_dots_behind_a_planted_link_show_no_program(cloche):
    tool = script(cloche, cloche.home / "own/tool", "echo ran")
    (cloche.dir / "sub").symlink_to(cloche.mkdir(tool.parent / "sub"))
    assert str(tool) in cloche.refused("run", "-C", ".", "sub/../tool")
    assert cloche.run("-C", ".", "../home/own/tool").stdout == "ran\n"


def test_the_callers_own_links_and_lines_lead_anywhere(cloche):
    interpreter = script(cloche, cloche.home / "a/interpreter", "echo ran")
    (cloche.home / "link").symlink_to(script(cloche, cloche.home / "b/tool", "", interpreter))
    assert cloche.run("-C", ".", cloche.home / "link").stdout == "ran\n"


def test_the_path_vouches_for_a_program_and_for_no_loose_script(cloche):
    folder = script(cloche, cloche.home / "bin/deploy", "echo ran").parent
    (folder / "shell").symlink_to(shutil.copy("/bin/sh", cloche.mkdir(cloche.home / "elsewhere")))
    env = on_path(folder)
    script(cloche, "build", "echo ran", "/usr/bin/env shell")
    assert cloche.run("-C", ".", "./build", env=env).stdout == "ran\n"
    script(cloche, "build", "", "/usr/bin/env deploy")
    assert "--tool" in cloche.refused("run", "-C", ".", "./build", env=env)
    assert cloche.run("-C", ".", "--tool=deploy", "./build", env=env).stdout == "ran\n"


def test_the_path_vouches_for_a_script_in_a_prefix_of_its_own(cloche):
    tool = script(cloche, cloche.home / "elixir-1.16/bin/elixir", "echo ran")
    script(cloche, "build", "", "/usr/bin/env elixir")
    assert cloche.run("-C", ".", "./build", env=on_path(tool.parent)).stdout == "ran\n"
    script(cloche, "build", "", tool)
    cloche.refused("run", "-C", ".", "./build")


def test_a_folder_of_the_workspace_on_the_path_vouches_for_nothing(cloche):
    tool = shutil.copy("/bin/true", cloche.mkdir(cloche.home / "own") / "tool")
    (cloche.mkdir("bin") / "tool").symlink_to(tool)
    (cloche.dir / "folder").symlink_to(tool.parent)
    for name in "bin", "folder":
        assert str(tool) in cloche.refused("run", "-C", ".", "tool", env=on_path(cloche.dir / name))


@pytest.mark.parametrize("options", [[], ["--copies"]])
@pytest.mark.parametrize("place", [".local/share/uv/python/cpython-3", "miniforge3/envs/a", "built-here"])
def test_an_environment_finds_its_base_wherever_that_is(cloche, place, options):
    base = install_python(cloche, cloche.home / place)
    virtual_environment(cloche, base, cloche.dir / ".venv", *options)
    for workspace in cloche.dir, cloche.dir.parent:
        assert cloche.run("-C", workspace, ".venv/bin/pip").stdout == f"{base}\n"


@pytest.mark.parametrize("place", [".cache/pypoetry/virtualenvs/a", ".local/pipx/venvs/a", "project/.venv"])
def test_a_link_leads_to_a_managers_environment_and_not_to_another_projects(cloche, place):
    cloche.host("/usr/bin/python3", "-m", "venv", "--without-pip", cloche.home / place)
    (cloche.dir / ".venv").symlink_to(cloche.home / place)
    launch = ["-C", ".", "--", ".venv/bin/python", "-c", PREFIX]
    if "project" in place:
        assert f"{place}/bin/python;" in cloche.refused("run", "--tool=/usr/bin/python3", *launch)
        launch.insert(0, f"--tool={cloche.home / place}/bin/python")
    assert cloche.run(*launch).stdout == "/usr\n"


def test_a_planted_base_shows_nothing(cloche):
    tool = script(cloche, cloche.home / "own/python3", "")
    cloche.write(".venv/pyvenv.cfg", f"home = {tool.parent}\n")
    cloche.run("-C", ".", script(cloche, ".venv/bin/pip", f"! test -e {tool}"))


@pytest.mark.parametrize("way", ["link", "home"])
def test_an_environment_between_another_and_its_base_is_not_shown(cloche, way):
    """Python before 3.11 makes such links, if it is run from an environment."""
    other = cloche.home / "project/.venv"
    for environment in other, cloche.dir / ".venv":
        cloche.host("/usr/bin/python3", "-m", "venv", "--without-pip", environment)
    if way == "link":
        cloche.host("ln", "-sf", other / "bin/python3", ".venv/bin/python3")
    else:
        cloche.write(".venv/pyvenv.cfg", f"home = {other}/bin\n")
    code = f"import os; print(os.listdir('{other}'))"
    assert cloche.run("-C", ".", "--", ".venv/bin/python3", "-c", code).stdout == "['bin']\n"
    script(cloche, "build", "", other / "bin/python3")
    assert "--tool" in cloche.refused("run", "-C", ".", "./build")


def test_a_link_leads_to_the_packages_above_and_to_no_others(cloche):
    link = cloche.mkdir("top/app/node_modules/.bin") / "tool"
    link.symlink_to(script(cloche, "top/node_modules/tool/cli", "echo ran"))
    assert cloche.run("-C", "top/app", link).stdout == "ran\n"
    link.unlink()
    link.symlink_to(script(cloche, "other/node_modules/tool/cli", "echo ran"))
    cloche.refused("run", "-C", "top/app", link)


def test_a_go_project_is_not_taken_for_go(cloche):
    plant(cloche, "link", script(cloche, cloche.home / "project/bin/tool", "echo ran"))
    cloche.mkdir(cloche.home / "project/pkg/tool")
    cloche.refused("run", "-C", ".", "./build")
    cloche.mkdir(cloche.home / "project/pkg/tool/linux_amd64")
    assert cloche.run("-C", ".", "./build").stdout == "ran\n"


def test_bazels_links_lead_to_what_it_built_for_this_workspace(cloche):
    base = cloche.home / ".cache/bazel/_bazel_me/0123"
    tool = script(cloche, base / "execroot/_main/bazel-out/k8-fastbuild/bin/tool", "echo ran")
    (cloche.dir / "bazel-bin").symlink_to(tool.parent)
    cloche.write(base / "DO_NOT_BUILD_HERE", str(cloche.dir))
    assert cloche.run("-C", ".", "bazel-bin/tool").stdout == "ran\n"
    cloche.write(base / "DO_NOT_BUILD_HERE", str(cloche.home / "other"))
    cloche.refused("run", "-C", ".", "bazel-bin/tool")


def test_a_planted_program_shows_no_library_unless_that_is_named(cloche):
    folder = cloche.home / "own"
    program = install(cloche, cloche.dir / "tool", folder, folder, f"-Wl,-rpath,{folder}")
    message = cloche.refused("run", "-C", ".", program)
    assert f"{folder}/libouter.so; if you mean that, name it with --read" in message
    assert cloche.run("-C", ".", "--read", folder, program).stdout == "7\n"
    assert cloche.run("-C", ".", program, env={"LD_LIBRARY_PATH": str(folder)}).stdout == "7\n"


@pytest.mark.parametrize("part", ["lib/server", "lib/python3.12/site-packages/torch/lib"])
def test_a_program_finds_libraries_deep_in_a_runtime(cloche, part):
    folder = cloche.home / "runtime" / part
    program = install(cloche, cloche.dir / "tool", folder, folder, f"-Wl,-rpath,{folder}")
    cloche.refused("run", "-C", ".", program)
    cloche.mkdir(cloche.home / "runtime/conda-meta")
    assert cloche.run("-C", ".", program).stdout == "7\n"


def test_a_planted_library_shows_no_other(cloche):
    outer, inner = cloche.dir / "lib", cloche.home / "own"
    program = install(cloche, cloche.home / "tool", outer, inner, f"-Wl,-rpath,{outer}")
    assert f"{inner}/libinner.so" in cloche.refused("run", "-C", ".", program)


@pytest.mark.parametrize("way", WAYS)
def test_a_planted_way_makes_no_exception_to_a_mask(cloche, way):
    tool = script(cloche, "closed/sub/tool", "echo ran")
    plant(cloche, way, tool)
    assert "something hidden" in cloche.refused("run", "-C", ".", "--mask=closed", "./build")
    assert cloche.run("-C", ".", "--mask=closed", "--tool", tool, "./build").stdout == "ran\n"


def test_a_planted_environment_makes_no_exception_to_a_mask(cloche):
    cloche.write("pyvenv.cfg")
    (cloche.dir / "lib").symlink_to(cloche.write("closed/sub/file", "private").parent)
    program = script(cloche, "bin/tool", "cat closed/sub/file")
    assert "something hidden" in cloche.refused("run", "-C", ".", "--mask=closed", program)


@pytest.mark.parametrize("name", [".xsession", ".own/tool"])
def test_a_planted_link_shows_no_dot_entry_of_a_granted_home(cloche, name):
    plant(cloche, "link", script(cloche, cloche.home / name, "echo ran"))
    assert "something hidden" in cloche.refused("run", "-C", ".", "--read", cloche.home, "./build")
