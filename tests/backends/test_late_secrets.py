"""A secret that the host adds under a running worker is covered, wherever the worker cannot write."""

import time
from contextlib import closing
from pathlib import Path

import pytest

from support.checkouts import checkout, git
from support.named import Sandboxes
from support.processes import descendants, wait_until
from support.shell import SECRET, Shell

SHOWN = "grep -rhs c4nary . --exclude-dir=objects"
TOKEN = f"API_TOKEN={SECRET}"
URL = f"https://me:{SECRET}@example.com/repository"
CLEAN = {
    ".npmrc": "registry=https://example.com\n",
    "a/.pypirc": "[pypi]\nrepository = https://example.com\n",
    ".envrc": "use flake\n",
    "a/b/prod.env": "PORT=1\n",
    "a/.env": "",
    "a/c/README": "",
}
NO_INOTIFY = 'echo 0 >/proc/sys/user/max_inotify_{}; exec setpriv --inh-caps=-all --ambient-caps=-all "$@"'
BIND = 'import socket; socket.socket(socket.AF_UNIX).bind("a/socket")'
CLOCK_REALTIME_COARSE = 5
READ_ONLY = "--profile=strict"


@pytest.fixture
def project(cloche):
    project = checkout(cloche, "project", files=("README", ".env"))
    for name, text in CLEAN.items():
        cloche.write(project / name, text)
    cloche.write(project / ".env.example", "DB_PASSWORD=change-me-at-once\n")
    return project


def catch_up(shell, folder="."):
    """Changes are judged in their order, so all earlier ones have been once this one is masked."""
    name = f"{folder}/.env.{shell.asked}"
    shell.on_host(f"echo late >{name}")
    shell.comes_to(f"cat {name}", "")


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


@pytest.mark.both_users
def test_a_token_that_git_gets_later_is_left_out(cloche, backend, project):
    shell = Shell(cloche, project, backend)
    shell.on_host(f"git remote add origin {URL}")
    shell.comes_to("git config remote.origin.url", "https://example.com/repository\n")
    shell.on_host(f"git config http.extraheader 'Authorization: Bearer {SECRET}'; git config core.abbrev 12")
    shell.comes_to("git config core.abbrev", "12\n")
    shell.comes_to(SHOWN, "")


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


@pytest.mark.parametrize("at_start", [False, True])
def test_a_link_lets_no_other_filter_show_a_file(cloche, backend, project, at_start):
    """The filter for .npmrc would keep git's headers."""
    secrets = f"git -C a remote add origin {URL}; git -C a config http.extraheader 'a: c4nary'"
    cloche.host("sh", "-ec", "git init -q a; ln -s .git/config a/.npmrc", cwd=project)
    if at_start:
        cloche.host("sh", "-ec", secrets, cwd=project)
    shell = Shell(cloche, project, backend, READ_ONLY)
    if not at_start:
        shell.on_host(secrets)
    catch_up(shell)
    assert shell.ask(SHOWN) == ""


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


COMMITTER = "-c user.name=Test -c user.email=test@example.com"
GIT_CHANGES = {
    "submodule": f"""
        git init -q ../library; git -C ../library {COMMITTER} commit -q --allow-empty -m First
        git -c protocol.file.allow=always submodule -q add ../library vendor/logs
        git -C vendor/logs remote set-url origin {URL}""",
    "worktree": f"""
        git config extensions.worktreeConfig true; git worktree add -q ../linked
        git -C ../linked config --worktree remote.origin.url {URL}""",
    "logs": f"""
        git {COMMITTER} update-ref -m 'pull {URL}' refs/heads/early HEAD
        git {COMMITTER} update-ref -m 'pull {URL}' refs/heads/topic/late HEAD; echo {URL} >.git/FETCH_HEAD""",
    "appended": f"git {COMMITTER} commit -q --allow-empty -m 'See {URL}'; rm .git/COMMIT_EDITMSG",
    "replaced": f"cp -a .git ../copy; rm -rf .git; git -C ../copy remote add origin {URL}; mv ../copy .git",
}


@pytest.mark.parametrize("change", GIT_CHANGES)
def test_every_part_of_a_repository_loses_a_later_token(cloche, backend, project, change):
    shell = Shell(cloche, project, backend)
    shell.on_host(f"git remote add first {URL}")
    shell.comes_to("git config remote.first.url", "https://example.com/repository\n")
    shell.on_host("git remote remove first")
    shell.on_host(GIT_CHANGES[change])
    shell.comes_to(SHOWN, "")
    assert shell.ask("grep -rqs https://example.com/repository .git && echo filtered") == "filtered\n"


@pytest.mark.both_users
@pytest.mark.parametrize("save", ["git config -f ../settings a.b 2", "mv ../settings ../old; : >../settings"])
def test_a_granted_file_does_not_show_its_later_secret_once_replaced(cloche, backend, project, save):
    """A mount of one file stays with the old one."""
    settings = cloche.write("settings", "[a]\nb = 1\n")
    volume = f"--volume={settings}:{{worker}}/home/.gitconfig:ro"
    shell = Shell(
        cloche, project, backend, READ_ONLY, volume, prefix=("env", f"GIT_CONFIG_GLOBAL={settings}")
    )
    shell.on_host(f"printf '[remote \"a\"]\\nurl = {URL}\\n' >>../settings")
    shell.comes_to("git config remote.a.url", "https://example.com/repository\n")
    shell.on_host(save)
    if save.startswith("mv"):
        catch_up(shell)
        assert shell.ask("grep c4nary ~/.gitconfig") == ""
        shell.on_host("rm ../old")
    shell.running.expect("the host has replaced it", "stderr")
    shell.running.wait(125)


def test_what_a_changed_config_names_is_covered(cloche, backend, project):
    shell = Shell(cloche, project, backend, READ_ONLY)
    git(cloche, project, "config", "include.path", "../more")
    git(cloche, project, "config", "credential.helper", "store --file logins")
    catch_up(shell)
    shell.on_host(f"git config -f more remote.origin.url {URL}; echo {URL} >logins")
    shell.comes_to(SHOWN, "")
    assert shell.ask("git config remote.origin.url") == "https://example.com/repository\n"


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


@pytest.mark.parametrize(
    "change", ["mv new next; ln -s next new", "mv new/.env new/text; ln -s text new/.env"]
)
def test_a_link_may_take_the_place_of_what_was_masked_later(cloche, backend, project, change):
    shell = Shell(cloche, project, backend, READ_ONLY)
    shell.on_host("mkdir new; echo $SECRET >new/.env")
    catch_up(shell)
    shell.on_host(change)
    catch_up(shell)
    assert shell.ask(SHOWN) == ""


@pytest.mark.parametrize("name, limits", [("data/$i/file", "100:100"), ("$i/.env", "100:")])
def test_many_later_folders_need_no_high_limit_on_descriptors(cloche, backend, project, name, limits):
    prefix = "prlimit", f"--nofile={limits}"
    shell = Shell(cloche, project, backend, READ_ONLY, f"--mask={project}/data", prefix=prefix)
    shell.on_host(f"for i in $(seq 120); do mkdir -p $(dirname {name}); echo $SECRET >{name}; done")
    catch_up(shell)
    shell.comes_to(SHOWN, "")


def test_a_large_new_folder_takes_little_memory(cloche, project, sanitized):
    def peak():
        return (
            int(Path(f"/proc/{shell.running.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) << 10
        )

    count, deep = 5000, "/".join(["a-folder-with-a-long-name"] * 12)
    shell = Shell(cloche, project, READ_ONLY)
    catch_up(shell)
    before = peak()
    shell.on_host(f"mkdir -p ../new/{deep}; (cd ../new/{deep}; seq {count} | xargs touch); mv ../new .")
    catch_up(shell)
    if not sanitized:
        assert peak() - before < count * 3 * len(f"{project}/new/{deep}")


def test_a_writable_folder_takes_no_watches(cloche, project):
    cloche.host("sh", "-ec", "mkdir -p out/in; mkdir out/in/a out/in/b", cwd=project)
    shell = Shell(cloche, project, READ_ONLY, "--write", project / "out")
    catch_up(shell)
    catch_up(shell)
    watches = "".join(path.read_text() for path in Path(f"/proc/{shell.running.pid}/fdinfo").iterdir())
    assert f" ino:{(project / 'out/in/a').stat().st_ino:x} " not in watches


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


def test_launches_leave_the_user_most_of_inotify(cloche, project):
    """Each seat has an abstract socket. A network namespace keeps other tests from taking one."""
    share = int(Path("/proc/sys/fs/inotify/max_user_instances").read_text()) // 4
    taking = f"""
import os, socket, subprocess, sys
seats = [socket.socket(socket.AF_UNIX) for _ in range({share})]
for number, seat in enumerate(seats):
    seat.bind(f"\\0cloche-lookout-{{os.geteuid()}}-{{number}}".ljust(108, "\\0"))
sys.exit(subprocess.call(sys.argv[1:]))
"""
    prefix = "unshare", "--map-current-user", "--net", "python3", "-c", taking
    shell = Shell(cloche, project, READ_ONLY, prefix=prefix)
    catch_up(shell)
    caller = Path(f"/proc/{descendants(shell.running.pid)[0]}")
    assert "anon_inode:inotify" not in [str(link.readlink()) for link in (caller / "fd").iterdir()]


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


LINKED = {
    "missing": ("ln -s conf .env.local", "echo $SECRET >conf"),
    "folder": ("ln -s node_modules/a/conf .env.local", "mkdir -p node_modules/a; echo $SECRET >.env.local"),
    "recreated": ("touch conf; ln -s conf .env.local", "echo $SECRET >conf"),
    "chain": ("touch conf; ln -s conf via; ln -s via .env.local", "echo $SECRET >other; ln -sf other via"),
    "loop": ("ln -s .env.b .env.local; ln -s .env.local .env.b", "rm .env.b; echo $SECRET >.env.b"),
}


@pytest.mark.parametrize("case", LINKED)
def test_what_a_link_comes_to_lead_to_is_masked(cloche, backend, project, case):
    before, change = LINKED[case]
    shell = Shell(cloche, project, backend, READ_ONLY)
    shell.on_host(before)
    catch_up(shell)
    if case == "recreated":
        shell.on_host("rm conf")
        catch_up(shell)
    shell.on_host(change)
    shell.comes_to("cat .env.local", "")


def test_a_link_that_led_nowhere_at_the_start_is_followed(cloche, backend, project):
    cloche.host("ln", "-s", "../c/conf", project / "a/b/.env")
    newest = (project / "a/b").stat().st_ctime_ns
    wait_until(lambda: time.clock_gettime_ns(CLOCK_REALTIME_COARSE) > newest, "the clock has ticked")
    shell = Shell(cloche, project, backend, READ_ONLY)
    catch_up(shell)
    shell.on_host("echo $SECRET >a/c/conf")
    shell.comes_to("cat a/b/.env", "")


def test_a_way_is_watched_again_after_its_folder_went(cloche, backend, project):
    shell = Shell(cloche, project, backend, READ_ONLY)
    for change in "mkdir -p node_modules/a", "ln -s node_modules/a/conf .env.local", "rmdir node_modules/a":
        shell.on_host(change)
        catch_up(shell)
    shell.on_host("mkdir node_modules/a; echo $SECRET >node_modules/a/conf")
    shell.comes_to("cat .env.local", "")


def test_what_is_moved_away_gives_its_watches_back(cloche, project):
    def watches():
        catch_up(shell)
        folder = Path(f"/proc/{shell.running.pid}/fdinfo")
        return "".join(path.read_text() for path in folder.iterdir())

    shell = Shell(cloche, project, READ_ONLY)
    moved = [(project / name).stat().st_ino for name in ("a", "a/b", "a/b/prod.env", ".envrc")]
    catch_up(shell)
    shell.on_host("mv a .envrc ..")
    catch_up(shell)
    left = watches()
    assert [inode for inode in moved if f" ino:{inode:x} " in left] == []
    shell.on_host(f"mv ../a back; echo {TOKEN} >>back/b/prod.env")
    shell.comes_to(SHOWN, "")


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


@pytest.fixture
def linked_settings(cloche):
    """A workspace without git, in which nothing but the link asks for a watch."""
    folder = cloche.mkdir("linked")
    for name in "dev", "prod", "test":
        cloche.write(folder / "c" / name, TOKEN)
    cloche.host("sh", "-ec", "ln -s c/dev .env; ln -s c/dev .env.local", cwd=folder)
    # The files must be older than the launch by the coarse clock that stamps them.
    newest = (folder / "c/test").stat().st_ctime_ns
    wait_until(lambda: time.clock_gettime_ns(CLOCK_REALTIME_COARSE) > newest, "the clock has ticked")
    return folder


@pytest.mark.both_users
def test_a_masked_link_stays_masked_when_the_host_turns_it(cloche, backend, linked_settings):
    shell = Shell(cloche, linked_settings, backend)
    shell.on_host("ln -sfn c/prod .env")
    shell.comes_to("cat .env", "")
    shell.on_host("sed -i s/API/OTHER/ c/prod; ln -sfn c/test .env.local")
    shell.comes_to("cat .env.local", "")
    shell.comes_to("cat .env", "")


@pytest.mark.parametrize("own", ["echo A=1 >mine; ln -sfn mine .env", "rm .env; echo A=1 >.env"])
def test_a_worker_may_put_its_own_file_in_a_masked_links_place(cloche, backend, linked_settings, own):
    shell = Shell(cloche, linked_settings, backend)
    assert shell.ask(own) == ""
    shell.on_host("ln -sfn c/test .env.local")
    shell.comes_to("cat .env.local", "")
    assert shell.ask("cat .env") == "A=1\n"
