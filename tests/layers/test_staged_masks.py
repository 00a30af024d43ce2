"""In a stage a mask has no gap, whatever the host does."""

import itertools
import shutil
import signal
from pathlib import Path
import threading

import pytest

from support.layers import snapshot, staged
from support.processes import wait_until
from support.shell import Shell
from support.stages import Workspace

SECRET = "TOKEN=made-up-value\n"


def read_after(cloche, project, change, *options):
    """All that a worker can read once the host has made a change."""
    script = "echo ready; read line; find . -type f -exec cat {} + 2>/dev/null; cat .env folder/.env; true"
    worker = cloche.start("run", "-C", project, "--stage=try", *options, "sh", "-c", script)
    worker.expect("ready")
    cloche.host("sh", "-ec", change, cwd=project, env={"SECRET": SECRET})
    output = worker.wait().stdout
    assert "kept" in output
    return output


@pytest.mark.both_users
@pytest.mark.parametrize(
    "change",
    [
        'echo "$SECRET" >../new; mv ../new folder/.env',
        'rm folder/.env; echo "$SECRET" >folder/.env',
        "mv folder/.env folder/aside",
        "cp folder/.env folder/.env~; cp folder/.env folder/.env.swp",
        "cp folder/.env 'folder/#.env#'; cp folder/.env folder/.env.swo",
        'mv folder moved; ls moved; mkdir folder; echo "$SECRET" >folder/.env',
        'rm -r folder; mkdir folder; echo "$SECRET" >folder/.env',
        'mv private moved; mkdir private; echo "$SECRET" >private/key',
        'echo "$SECRET" >private/later',
        'echo "$SECRET" >.env',
        'echo "$SECRET" >later.txt',
        'echo "$SECRET" >link',
        'mkdir -p later/deep; echo "$SECRET" >later/deep/key',
    ],
)
def test_a_mask_holds_whatever_the_host_does(cloche, project, change):
    cloche.write(project / "folder/.env", SECRET)
    cloche.write(project / "private/key", SECRET)
    cloche.host("ln", "-s", "folder/target", project / "link")
    masks = [f"--mask={project}/{name}" for name in ("private", "link", "later.txt", "later/deep/key")]
    assert "made-up" not in read_after(cloche, project, change, *masks)


def test_vims_swap_file_of_a_name_without_a_dot_is_hidden(cloche, project):
    path = cloche.write(project / "secrets.yml", SECRET)
    assert "made-up" not in read_after(cloche, project, "cp secrets.yml .secrets.yml.swp", "--mask", path)


def test_what_the_host_adds_is_seen_without_a_mask(cloche, project):
    assert "made-up" in read_after(cloche, project, 'echo "$SECRET" >later.txt')


@pytest.mark.slow
def test_no_read_gets_through_while_the_host_keeps_saving(cloche, project):
    path, done = cloche.write(project / "folder/key", SECRET), threading.Event()

    def save():
        for turn in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            if turn % 2:
                path.unlink()
            cloche.write("new", SECRET).rename(path)

    saver = threading.Thread(target=save)
    saver.start()
    try:
        reads = "for i in $(seq 300); do read line <folder/key || true; printf %s $line; done 2>/dev/null"
        outputs = [staged(cloche, project, reads, "--mask", path, name=f"try{n}") for n in range(15)]
    finally:
        done.set()
        saver.join()
    assert set(outputs) == {""}


@pytest.mark.both_users
def test_a_mask_cannot_be_changed_or_moved_and_leaves_no_change(cloche, project):
    cloche.write(project / "folder/inner/.env", SECRET)
    before = snapshot(project)
    attempts = ["rm folder/inner/.env", "echo >folder/inner/.env", "mv folder/inner aside", "mv folder aside"]
    staged(cloche, project, "\n".join(f"if ({attempt}); then exit 1; fi" for attempt in attempts))
    assert snapshot(project) == before
    assert staged(cloche, project, "cat folder/inner/.env; ls", "--read", project / "folder/inner/.env") == (
        f"{SECRET}changed\nfolder\nkept\nremoved\n"
    )


@pytest.mark.parametrize(
    "earlier", ["rm -r folder", "rm -r folder; ln -s . folder", "rm -r folder; touch folder"]
)
def test_a_mask_may_lie_in_a_folder_that_the_stage_has_replaced(cloche, project, earlier):
    staged(cloche, project, earlier)
    cloche.write(project / "folder/.env", SECRET)
    staged(cloche, project, "! test -e folder/.env")


def test_a_mask_covers_the_stages_copy_and_keeps_it(cloche, project):
    staged(cloche, project, "echo more >>changed")
    assert staged(cloche, project, "cat changed", "--mask", project / "changed") == ""
    assert staged(cloche, project, "cat changed") == "changed\nmore\n"


def test_a_mask_holds_in_a_volume(cloche, project):
    cloche.write(project / "folder/.env", SECRET)
    shutil.rmtree(project / "folder/inner")
    volumes = [f"--volume={project}/folder:/below", f"--volume={project.parent}:/above"]
    assert staged(cloche, project, "cat /below/.env /above/project/folder/.env", *volumes) == ""


LATE = {
    "nested": ("echo secret > a/b/.env", "a/b/.env"),
    "another name": ("echo secret > a/x; mv a/x a/.env.production", "a/.env.production"),
    "in new folders": ("mkdir -p a/c/d; echo secret > a/c/d/.netrc", "a/c/d/.netrc"),
    "moved in": ("mkdir -p ../c/d; echo secret > ../c/d/.env; mv ../c a", "a/c/d/.env"),
    "a glob": ("echo secret > a/b/key.pem", "a/b/key.pem"),
    "a glob's folder": ("mkdir -p a/keys/deep; echo secret > a/keys/deep/first", "a/keys/deep/first"),
}
READ = "echo ready; read line; grep -rh . .; touch made"


def await_hidden(workspace, path):
    wait_until((workspace.stored / "0/upper" / path).exists, f"{path} is hidden")


def check_latecomer(cloche, case, prefix=()):
    change, path = LATE[case]
    workspace = Workspace(cloche, "mkdir -p a/b")
    masks = [f"--mask={workspace.dir}/{glob}" for glob in ("**/*.pem", "*/keys")]
    running = cloche.start_host(*prefix, cloche.path, *workspace.launch(READ, *masks))
    running.expect("ready")
    # Once this is hidden, the folders are watched.
    workspace.host("echo secret > first.pem")
    await_hidden(workspace, "first.pem")
    workspace.host(f"echo plain > a/b/.env.example; echo plain > a/b/key.pub; {change}")
    await_hidden(workspace, path)
    before = workspace.files()
    assert [word for word in running.wait(input=b"\n").stdout.split() if word != "ready"] == ["plain"] * 2
    assert (workspace.changed(), workspace.left_out()) == ({"made": "added"}, {})
    workspace.apply()
    assert before.items() < workspace.files().items()
    assert workspace.work(f"cat {path}", "--read", workspace.dir / path) == "secret\n"


@pytest.mark.both_users
@pytest.mark.parametrize("case", LATE)
def test_a_file_that_the_host_creates_later_is_hidden(cloche, case):
    check_latecomer(cloche, case)


def test_a_later_file_is_hidden_where_the_kernel_watches_nothing(cloche):
    limit = (
        'echo 0 >/proc/sys/user/max_inotify_instances; exec setpriv --inh-caps=-all --ambient-caps=-all "$@"'
    )
    prefix = ["unshare", "--map-current-user", "--keep-caps", "sh", "-ec", limit, "sh"]
    check_latecomer(cloche, "in new folders", prefix=prefix)


def test_the_workers_own_file_of_such_a_name_stays(cloche):
    workspace = Workspace(cloche, "mkdir a b")
    running = workspace.start("echo worker > a/.env")
    workspace.host("echo host > a/.env; echo host > b/.env")
    await_hidden(workspace, "b/.env")
    running.wait()
    assert workspace.conflicts() == ["a/.env"]
    assert (workspace.stored / "0/upper/a/.env").read_text() == "worker\n"


def test_a_hidden_file_is_no_removal_after_a_kill(cloche):
    workspace = Workspace(cloche, "mkdir a")
    running = workspace.start("touch made")
    workspace.host("echo secret > a/.env")
    wait_until(lambda: workspace.left_out() == {"a/.env": "masked"}, "the file is noted")
    running.signal(signal.SIGKILL)
    running.wait(-signal.SIGKILL)
    wait_until(lambda: not workspace.review()["in_use"], "the supervisor has ended")
    workspace.apply()
    assert workspace.host("cat made a/.env") == "secret\n"


def test_a_later_file_that_cannot_be_removed_is_masked(cloche):
    workspace = Workspace(cloche, "mkdir a")
    shell = Shell(cloche, workspace.dir, "--stage=project")
    shell.ask("chmod 555 a")
    workspace.host("echo secret > a/.env")
    shell.comes_to("cat a/.env", "")
    shell.running.wait()
    assert "a/.env" not in workspace.changed()


@pytest.mark.parametrize("change", ["rm .envrc", "echo clean > new; mv new .envrc"])
def test_a_later_secret_stays_masked_when_the_host_removes_its_file(cloche, change):
    """The overlay goes on showing a file that it has once opened."""
    workspace = Workspace(cloche, "echo clean | tee .envrc > last.env")
    shell = Shell(cloche, workspace.dir, "--stage=project")
    shell.ask("cat .envrc")
    workspace.host(f"echo {SECRET.strip()} >> .envrc")
    shell.comes_to("cat .envrc", "")
    workspace.host(f"{change}; echo {SECRET.strip()} >> last.env")
    shell.comes_to("cat last.env", "")
    assert SECRET not in shell.ask("cat .envrc")


def test_many_later_files_are_noted_together(cloche):
    workspace = Workspace(cloche, "mkdir a")
    shell = Shell(cloche, workspace.dir, "--stage=project", f"--mask={workspace.dir}/**/*.pem")
    workspace.host("mkdir ../keys; cd ../keys; for i in $(seq 1000); do echo secret > $i.pem; done")
    (workspace.dir / "../keys").rename(workspace.dir / "a/keys")
    shell.comes_to("ls a/keys", "")
    written = int(Path(f"/proc/{shell.running.pid}/io").read_text().partition("wchar:")[2].split()[0])
    assert written < 10 * 1000 * len(f"masked {workspace.dir}/a/keys/1000.pem")


def test_a_named_sandbox_hides_a_later_file_under_a_volumes_glob(cloche, sandboxes):
    workspace = Workspace(cloche, "mkdir a")
    sandboxes.start(
        "-C", workspace.dir, "--stage=project", f"--volume={workspace.dir}/a:/a", "--mask=/a/*.pem"
    )
    workspace.host("echo secret > a/key.pem; echo plain > a/key.pub")
    await_hidden(workspace, "a/key.pem")
    assert sandboxes.sh("cat /a/* a/*").stdout == "plain\nplain\n"


@pytest.mark.both_users
def test_a_clean_file_that_gets_a_secret_is_covered(cloche):
    workspace = Workspace(cloche, "git init -q; echo clean | tee .envrc own.env")
    shell = Shell(cloche, workspace.dir, "--stage=project")
    shell.ask("echo mine >own.env")
    shell.on_host(f"echo {SECRET.strip()} | tee -a own.env .envrc; git config a.url https://me:c4nary@a.org")
    shell.comes_to("cat .envrc own.env; grep c4nary .git/config", "mine\n")
    shell.running.wait()
    assert workspace.changed() == {"own.env": "modified"}


def test_the_empty_copy_that_a_killed_launch_has_left_is_no_change(cloche):
    workspace = Workspace(cloche, "echo KEY=made-up-value > .env")
    workspace.work("touch made")
    cloche.write(workspace.stored / "0/upper/.env", "")
    assert ".env" in workspace.left_out()
    assert workspace.work("cat .env") == ""
    assert (workspace.changed(), workspace.left_out()) == ({"made": "added"}, {})
