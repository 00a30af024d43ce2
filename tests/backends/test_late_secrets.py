"""A secret that the host adds under a running worker is covered, wherever the worker cannot write."""

from contextlib import closing

import pytest

from support import late
from support.checkouts import git
from support.late import CLEAN, NO_INOTIFY, READ_ONLY, SHOWN, TOKEN, URL, catch_up
from support.named import Sandboxes
from support.processes import wait_until
from support.shell import SECRET, Shell

project = late.project
BIND = 'import socket; socket.socket(socket.AF_UNIX).bind("a/socket")'


@pytest.mark.both_users
@pytest.mark.parametrize("save", ["echo '{1}' >>{0}", "(cat {0}; echo '{1}') >../new; mv ../new {0}"])
def test_a_clean_file_that_gets_a_secret_is_covered(cloche, backend, project, save):
    shell = Shell(cloche, project, backend, READ_ONLY)
    for name in ".envrc", "a/b/prod.env", "a/.env", ".env":
        shell.on_host(save.format(name, TOKEN))
        shell.comes_to(f"cat {name}", "")
    for name, line in (".npmrc", f"//example.com/:_authToken={SECRET}"), (
        "a/.pypirc",
        f"password = {SECRET}",
    ):
        shell.on_host(save.format(name, line))
        shell.comes_to(f"cat {name}", CLEAN[name])
    shell.on_host(save.format(".git/config", f'[remote "origin"]\nurl = {URL}'))
    shell.comes_to("git config remote.origin.url", "https://example.com/repository\n")
    assert shell.ask(SHOWN) == ""


def test_a_read_only_folder_of_a_writable_workspace_is_watched(cloche, backend, project):
    shell = Shell(cloche, project, backend, "--read", project / "a/b")
    shell.on_host(f"mkdir a/b/c; echo {TOKEN} | tee a/b/c/.env >>a/b/prod.env")
    shell.comes_to(SHOWN, "")


def test_a_file_that_the_host_keeps_open_is_covered(cloche, backend, project):
    shell = Shell(cloche, project, backend, READ_ONLY)
    with (project / ".envrc").open("a") as file:
        catch_up(shell)
        print(TOKEN, file=file, flush=True)
        shell.comes_to("cat .envrc", "")


@pytest.mark.both_users
def test_clean_files_stay_live(cloche, backend, project):
    shell = Shell(cloche, project, backend, READ_ONLY)
    for name in ".npmrc", ".envrc", "a/b/prod.env", ".env":
        shell.on_host(f"echo host=1 >new; mv new {name}")
        catch_up(shell)
        shell.on_host(f"echo more=1 >>{name}")
        assert shell.ask(f"cat {name}") == "host=1\nmore=1\n"


@pytest.mark.both_users
def test_a_file_that_is_filtered_later_follows_the_host(cloche, backend, project):
    token = f"_authToken={SECRET}\n"
    shell = Shell(cloche, project, backend, READ_ONLY)
    for save in "cat ../new >.npmrc", "mv ../new .npmrc", "cat ../new >.npmrc":
        for text in (
            f"long={shell.asked}{'0' * 20}\n{token}",
            f"a={shell.asked}\n{token}",
            f"b={shell.asked}\n",
        ):
            cloche.write("new", text)
            shell.on_host(save)
            shell.comes_to("cat .npmrc", text.removesuffix(token))


def test_a_cover_goes_with_its_secret(cloche, backend, project):
    shell = Shell(cloche, project, backend, READ_ONLY)
    shell.on_host(f"echo {TOKEN} >>.envrc; mkdir -p new/deep; echo {TOKEN} >new/deep/.env")
    shell.comes_to(SHOWN, "")
    shell.on_host("echo clean >.envrc; rm new/deep/.env")
    shell.comes_to("cat .envrc", "clean\n")
    assert shell.ask("ls -A new/deep") == ""


def test_a_changed_config_lifts_no_filter(cloche, backend, project):
    cloche.write(project / ".npmrc", f"a=1\n_authToken={SECRET}\n")
    shell = Shell(cloche, project, backend, READ_ONLY)
    git(cloche, project, "config", "include.path", "../.npmrc")
    catch_up(shell)
    assert shell.ask("cat .npmrc") == "a=1\n"


def test_a_mask_does_not_stay_on_an_editors_temporary_file(cloche, backend, project):
    shell = Shell(cloche, project, backend, READ_ONLY)
    shell.on_host("echo PORT=2 >.env.example.tmp")
    shell.comes_to("cat .env.example.tmp", "")
    shell.on_host("mv .env.example.tmp .env.example")
    shell.comes_to("cat .env.example", "PORT=2\n")


def test_a_file_shows_once_git_tracks_it(cloche, backend, project):
    shell = Shell(cloche, project, backend, READ_ONLY)
    shell.on_host("echo PORT=2 >.env.test")
    shell.comes_to("cat .env.test", "")
    git(cloche, project, "add", ".env.test")
    shell.comes_to("cat .env.test", "PORT=2\n")


def test_a_file_shows_once_a_linked_worktree_tracks_it(cloche, backend, project):
    git(cloche, project, "worktree", "add", "-q", "../linked")
    shell = Shell(cloche, project.parent / "linked", backend, READ_ONLY)
    shell.on_host("echo PORT=2 >.env.test")
    shell.comes_to("cat .env.test", "")
    shell.on_host("git add .env.test")
    shell.comes_to("cat .env.test", "PORT=2\n")


def test_a_file_that_read_names_stays_as_it_is(cloche, backend, project):
    shell = Shell(cloche, project, backend, READ_ONLY, "--read", project / ".envrc")
    shell.on_host(f"echo {TOKEN} >.envrc")
    catch_up(shell)
    assert shell.ask("cat .envrc") == f"{TOKEN}\n"


LATE = [
    "echo $SECRET >a/b/.env",
    "echo $SECRET >../x; mv ../x a/.env.production",
    f"mkdir -p c/d/e; echo {TOKEN} >c/d/e/.dev.vars",
    "mkdir -p ../f/g; echo $SECRET >../f/g/.env; mv ../f a",
    "echo $SECRET >target; ln -s target .env.local",
    f"git init -q nested; git -C nested remote add origin {URL}",
    "echo $SECRET >a/b/key.pem",
    "mkdir -p a/keys/deep; echo $SECRET >a/keys/deep/first",
    "mkdir -p not/yet; echo $SECRET >not/yet/there",
    "cp a/b/key.pem a/b/key.pem~",
]


def check_latecomers(cloche, project, *options, prefix=()):
    masks = [f"--mask={project}/{glob}" for glob in ("**/*.pem", "*/keys", "not/yet/there")]
    shell = Shell(cloche, project, *options, READ_ONLY, *masks, prefix=prefix)
    for change in LATE:
        shell.on_host(change)
        shell.comes_to(SHOWN, "")
    shell.on_host(f"echo {TOKEN} >>.envrc")
    shell.comes_to(SHOWN, "")
    shell.on_host("echo $SECRET >a/b/key.pub; echo $SECRET >a/.env.sample")
    catch_up(shell)
    assert shell.ask(SHOWN) == f"KEY={SECRET}\n" * 2
    shell.running.wait()


@pytest.mark.both_users
def test_a_file_that_the_host_creates_is_masked(cloche, backend, project):
    check_latecomers(cloche, project, backend)


@pytest.mark.parametrize("limit", ["instances", "watches"])
def test_a_new_file_is_masked_where_the_kernel_watches_nothing(cloche, project, limit):
    prefix = ["unshare", "--map-current-user", "--keep-caps", "sh", "-ec", NO_INOTIFY.format(limit), "sh"]
    check_latecomers(cloche, project, prefix=prefix)


DEEP = f"""
import os, sys
for _ in range(25):
    os.mkdir("d" * 200); os.chdir("d" * 200)
    open(sys.argv[1], "w").write("{TOKEN}")
"""


@pytest.mark.both_users
@pytest.mark.parametrize("name", [".env", "key.pem"])
def test_a_later_file_that_no_path_can_name_is_masked(cloche, backend, project, name):
    shell = Shell(cloche, project, backend, READ_ONLY, f"--mask={project}/**/*.pem")
    cloche.host("python3", "-c", DEEP, name, cwd=project / "a/c")
    shell.comes_to(SHOWN, "")
    cloche.host("rm", "-r", project / "a/c" / ("d" * 200))
    shell.running.wait()


def test_a_stage_ends_for_a_later_folder_that_lies_too_deep(cloche, project):
    shell = Shell(cloche, project, "--stage=work")
    cloche.host("python3", "-c", DEEP, ".env", cwd=project / "a/c")
    shell.running.expect("a new folder that lies too deep", "stderr")
    shell.running.wait(125)


def test_a_later_socket_or_fifo_is_masked(cloche, backend, project):
    cloche.host("mkfifo", project / "named")
    shell = Shell(cloche, project, backend, READ_ONLY, "--read", project / "named")
    shell.on_host(f"mkfifo a/fifo; python3 -c '{BIND}'")
    catch_up(shell)
    assert shell.ask("test -p named || echo masked") == ""
    assert shell.ask("timeout 10 cat a/fifo a/socket; echo $?") == "0\n"
    shell.on_host("rm a/fifo; echo plain >a/fifo")
    shell.comes_to("cat a/fifo", "plain\n")


def test_a_grant_below_a_mask_stays_an_exception(cloche, backend, project):
    shell = Shell(cloche, project, backend, READ_ONLY, f"--mask={project}/[a]", "--read", project / "a/b")
    shell.on_host("echo shown >a/b/new")
    catch_up(shell)
    assert shell.ask("cat a/b/new") == "shown\n"


OWN = {
    "b/.env": "mkdir b; cp .env.example b/.env",
    "b/.env.local": f"echo {TOKEN} >b/.env.local",
    ".envrc": f"echo {TOKEN} >>.envrc",
    ".env": f"sed -i s/tracked/{TOKEN}/ .env",
    "a/b/prod.env": f"""python3 -c 'open("a/b/prod.env", "r+").write("{TOKEN}")'""",
    "dist/.env": "mkdir work; cp .env work; touch -d yesterday work/.env; mv work dist",
    "b/.env.link": "ln -s ../README b/.env.link",
    "own.pem": "echo key >own.pem",
    "b/keys/first": "mkdir b/keys; echo key >b/keys/first",
    "clone/.git/config": f"git init -q clone; git -C clone remote add origin {URL}",
}


@pytest.mark.both_users
def test_the_workers_own_files_stay_its_own(cloche, backend, project):
    masks = f"--mask={project}/**/*.pem", f"--mask={project}/*/keys"
    shell = Shell(cloche, project, backend, *masks, "--read", project / "a/c")
    for name, command in OWN.items():
        assert shell.ask(command) == ""
        catch_up(shell, "a/c")
        assert shell.ask(f"cat {name}") == (project / name).read_text() != ""
    assert shell.ask("rm -r b dist clone own.pem .envrc") == ""


def test_a_build_may_keep_copying_env_files(cloche, backend, project):
    build = (
        "for i in $(seq 150); do rm -rf dist; mkdir -p dist/in; cp .env dist/in; cmp .env dist/in/.env; done"
    )
    cloche.sh(f"set -e; {build}", "-C", project, backend)


def test_a_change_in_the_first_moments_is_found(cloche, backend, project):
    """The host writes as soon as the worker runs, which is before the folders are watched."""
    script = f"echo ready; read go; while {SHOWN} >/dev/null; do sleep 0.01; done"
    running = cloche.start("run", backend, READ_ONLY, "-C", project, "sh", "-c", script)
    running.expect("ready")
    for name in ".envrc", "a/b/.env", "a/new/.env":
        cloche.write(project / name, TOKEN)
    running.wait(input="\n")


def test_a_new_dot_entry_of_the_home_is_masked(cloche):
    shell = Shell(cloche, cloche.home)
    shell.on_host("mkdir .aws plain; echo $SECRET | tee .aws/credentials .token; echo shown >plain/file")
    shell.comes_to("grep -hs . .aws/credentials .token plain/file", "shown\n")


def test_a_named_sandbox_covers_a_new_secret(cloche, backend, project):
    with closing(Sandboxes(cloche)) as sandboxes:
        sandboxes.start(backend, READ_ONLY, "-C", project, f"--volume={project}/a:{{worker}}/again:ro")
        cloche.write(project / "a/b/.env", TOKEN)
        wait_until(lambda: sandboxes.sh("cat a/b/.env ~/../again/b/.env").stdout == "", "it is masked")


@pytest.mark.both_users
def test_a_moved_file_and_its_successor_each_show_their_own_text(cloche, backend, project):
    def save(path, registry):
        shell.on_host(f"printf 'registry={registry}\\n_authToken={SECRET}\\n' >{path}")
        shell.comes_to(f"cat {path}", f"registry={registry}\n")

    shell = Shell(cloche, project, backend, READ_ONLY)
    shell.on_host("mkdir d")
    save("d/.npmrc", "one")
    shell.on_host("mv d e; mkdir d")
    save("d/.npmrc", "two")
    shell.comes_to("cat e/.npmrc", "registry=one\n")
    save("e/.npmrc", "three")
    assert shell.ask("cat d/.npmrc") == "registry=two\n"
    for registry in "four", "5", "six":
        save("d/.npmrc", registry)
    assert int(shell.ask("grep -c /d/.npmrc /proc/self/mountinfo")) <= 2
