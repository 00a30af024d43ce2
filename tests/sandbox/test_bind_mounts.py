"""A grant that reaches a guarded place under another name, which a bind mount of the host gives it."""

import json
import shlex

import pytest

from support.landlock import kernel_version
from support.processes import wait_until
from support.shell import Shell

SECRET = "c4nary-behind-a-mount"


@pytest.fixture(params=["native", "bwrap", "landlock"])
def choice(request):
    if request.param == "landlock" and kernel_version() < 2:
        pytest.skip("this kernel has no Landlock")
    return f"--backend={request.param}"


def with_mounts(cloche, *mounts):
    """A prefix for an ordinary user's command. The mounts are made in a namespace of the test's own."""
    steps = [shlex.join(["mount", "--bind", *map(str, mount)]) for mount in mounts]
    user = f"--map-user={cloche.user.uid}", f"--map-group={cloche.user.gid}"
    return "unshare", "-rm", "sh", "-ec", "; ".join([*steps, '"$@"; exit']), "sh", "unshare", *user


def shown(cloche, prefix, script, *options, **env):
    return cloche.host(*prefix, cloche.path, "run", *options, "sh", "-c", f"{script}; true", env=env).stdout


@pytest.mark.parametrize(
    ("variable", "place"),
    [("CLOCHE_HOME", "."), ("XDG_RUNTIME_DIR", "cloche"), ("TMPDIR", "cloche-private-{}")],
)
@pytest.mark.parametrize("way", ["source", "point", "part"])
def test_cloches_own_folders_are_hidden_under_every_name(cloche, choice, variable, place, way):
    granted, own = cloche.mkdir("granted/inner").parent, cloche.mkdir("own")
    place = place.format(cloche.user.uid)
    real = granted / "inner" if way == "source" else own
    cloche.write(real / place / "part/file", SECRET), cloche.write(granted / "control", SECRET)
    (real / place).chmod(0o700)
    source = own / place / "part" if way == "part" else real
    prefix = with_mounts(cloche, (source, own if way == "source" else granted / "inner"))
    found = shown(cloche, prefix, "grep -rls c4nary", choice, "-C", granted, **{variable: own})
    assert found == "control\n"


def test_a_missing_folder_of_cloches_cannot_be_planted(cloche, choice):
    prefix = with_mounts(cloche, (cloche.mkdir("granted/real"), cloche.mkdir("own")))
    script = "mkdir -p real/cloche/presets/planted real/data/planted real/control"
    env = {"CLOCHE_HOME": cloche.dir / "own/data", "XDG_CONFIG_HOME": cloche.dir / "own"}
    shown(cloche, prefix, script, choice, "-C", "granted", **env)
    assert (cloche.dir / "granted/real/control").exists() and not list(cloche.dir.rglob("planted"))


@pytest.mark.parametrize("option", ["--read=real", "--read=real/inner", "--state=real/inner"])
def test_another_name_of_cloches_folder_is_refused(cloche, option):
    prefix = with_mounts(cloche, (cloche.mkdir("real/inner").parent, cloche.mkdir("own")))
    script = f"! {cloche.path} run {option} true"
    result = cloche.host(*prefix, "sh", "-c", script, env={"CLOCHE_HOME": cloche.dir / "own"})
    assert " own " in result.stderr


def test_the_systems_folders_show_none_of_cloches(cloche):
    cloche.write("opt/data/file", SECRET), cloche.write("opt/control", SECRET)
    prefix = with_mounts(cloche, ("opt", "/opt"))
    found = shown(cloche, prefix, "grep -rls c4nary /opt", CLOCHE_HOME=cloche.dir / "opt/data")
    assert found == "/opt/control\n"


def test_a_locked_folder_lifts_no_mask_of_a_mount(cloche):
    cloche.write("own/file", SECRET)
    prefix = with_mounts(cloche, ("own", cloche.mkdir("granted/locked/point")))
    script = f"""chmod 0 granted/locked
        {cloche.path} run --write granted -w $PWD/granted sh -c 'chmod 700 locked; cat locked/point/file'
        chmod 700 granted/locked"""
    result = cloche.host(*prefix, "sh", "-c", script, env={"CLOCHE_HOME": cloche.dir / "own"})
    assert result.stdout == "" and "chmod u+rx" in result.stderr


def test_the_home_is_guarded_under_every_name(cloche, choice):
    for name in ".ssh/id", ".named", "linked", "notes":
        cloche.write(f"data/home/{name}", SECRET)
    (cloche.dir / "data/home/.link").symlink_to(cloche.home / "linked")
    prefix = with_mounts(cloche, ("data/home", cloche.home))
    script = "touch home/.profile; grep -rls c4nary | sort"
    found = shown(cloche, prefix, script, choice, "-C", "data", "--read", cloche.home / ".named")
    assert found == "home/.named\nhome/notes\n"
    assert not (cloche.dir / "data/home/.profile").exists()


def test_what_is_read_only_is_so_under_every_name(cloche, choice):
    cloche.host("git", "init", "-q", cloche.mkdir("data/project"))
    launch = cloche.write("data/launch.json", "{}")
    prefix = with_mounts(cloche, ("data", cloche.mkdir("point")))
    script = f"cd {cloche.dir}/point; echo >launch.json; touch project/.git/hooks/planted project/control"
    shown(cloche, prefix, script, "--spec", launch, choice, "-C", "data/project", "--write=point")
    assert (cloche.dir / "data/project/control").exists()
    assert launch.read_text() == "{}" and not list(cloche.dir.rglob("planted"))


def test_what_git_obeys_later_is_read_only_under_every_name(cloche, choice):
    project = cloche.mkdir("data/project/hooks").parent
    cloche.host("git", "init", "-q", project)
    prefix = with_mounts(cloche, ("data", cloche.mkdir("point")))
    shell = Shell(cloche, project, choice, "--write=point", prefix=prefix)
    assert shell.ask("cd ../../point/project; touch hooks/before") == ""
    shell.on_host("git config core.hooksPath hooks")
    shell.cannot("touch hooks/planted")
    assert shell.ask("touch control") == ""


def test_a_later_mount_of_the_repository_is_read_only_on_landlock(cloche):
    if kernel_version() < 2:
        pytest.skip("this kernel has no Landlock")
    project = cloche.mkdir("project")
    cloche.host("git", "init", "-q", project)
    point = cloche.mkdir("granted/point")
    shell = Shell(cloche, project, "--backend=landlock", "--write=granted", prefix=with_mounts(cloche))
    mount = f"nsenter -t {shell.running.pid} -U -m --preserve-credentials mount --bind"
    shell.on_host(f"{mount} {project}/.git/hooks {point}")
    shell.cannot(f"touch {point}/planted")
    assert shell.ask(f"touch {point}/../control") == ""


def test_a_later_private_directory_keeps_out_under_every_name(cloche):
    prefix = with_mounts(cloche, (cloche.mkdir("granted/real"), cloche.mkdir("root")))
    script = f"""
        mkfifo go ready
        hold() {{
            {cloche.path} run -C granted "$@" sh -c 'echo; read line' <go >ready &
            exec 3>go; read line <ready
        }}
        hold; {cloche.path} run --private-root root echo wrong || echo refused; echo >&3; wait
        hold --private-root root; {cloche.path} run --private-root root echo shared; echo >&3; wait
    """
    assert cloche.host(*prefix, "sh", "-ec", script).stdout == "refused\nshared\n"


def test_a_later_mount_of_cloches_folder_is_masked_on_landlock(cloche):
    if kernel_version() < 2:
        pytest.skip("this kernel has no Landlock")
    project = cloche.mkdir("project/point").parent
    cloche.write("own/data/file", SECRET), cloche.write("own/control", SECRET)
    prefix = *with_mounts(cloche), "env", f"CLOCHE_HOME={cloche.dir}/own/data"
    shell = Shell(cloche, project, "--backend=landlock", prefix=prefix)
    mount = f"nsenter -t {shell.running.pid} -U -m --preserve-credentials mount --bind"
    shell.on_host(f"{mount} {cloche.dir}/own {project}/point")
    shell.comes_to("grep -rls c4nary", "point/control\n")


def test_a_pool_hears_of_a_new_mount(cloche):
    """The first job waits until the mount is made, and the second is planned after that."""
    cloche.write("own/data/file", SECRET), cloche.write("own/control", SECRET), cloche.mkdir("project/point")
    scripts = "touch ready; until rm go; do sleep 0.01; done", "grep -rls c4nary >found"
    jobs = [
        {"name": each[:4], "program": "sh", "args": ["-c", each], "workspace": "project"} for each in scripts
    ]
    cloche.write("jobs", "".join(json.dumps(job) + "\n" for job in jobs))
    prefix = *with_mounts(cloche), "env", f"CLOCHE_HOME={cloche.dir}/own/data"
    running = cloche.start_host(*prefix, cloche.path, "batch", "-j1", "--out=results", "jobs")
    wait_until((cloche.dir / "project/ready").exists, "the first job runs")
    enter = "nsenter", "-t", running.pid, "-U", "-m", "--preserve-credentials"
    cloche.host(*enter, "mount", "--bind", cloche.dir / "own", cloche.dir / "project/point")
    cloche.write("project/go")
    running.wait(None)
    assert (cloche.dir / "project/found").read_text() == "point/control\n"
