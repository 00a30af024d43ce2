"""Nothing is lost: not to the host's own changes, a kill or a full disk."""

import re
import signal

import pytest

from support.processes import wait_until
from support.stages import STRACE, Workspace, snapshot

SETUP = "mkdir -p d/e; for name in f other d/g d/e/h; do echo old > $name; done; ln -s f link"
TWINS = """; mkdir -p twin/e hollow/e node_modules/{a,b}
echo twin > twin/e/h; echo old > node_modules/a/f; echo twin > node_modules/b/f"""
CASES = {
    "both edit": ("echo worker >> f", "echo host >> f", "f"),
    "same size and time": ("echo new > f", "touch -r f ../time; echo odd > f; touch -r ../time f", "f"),
    "host replaces": ("echo worker >> f", "sed -i s/old/host/ f", "f"),
    "host removes": ("echo worker >> f", "rm f", "f"),
    "host removes what the worker replaced": ("sed -i s/old/new/ f", "rm f", "f"),
    "host removes what the worker wrote anew": ("rm f; echo new > f", "rm f", "f"),
    "host removes beside a rename": ("echo worker >> f; mv d/g d/renamed", "rm f", "f"),
    "host removes what has a second name": ("echo worker >> f; ln f second", "rm f", "f"),
    "host removes a link": ("ln -sf worker link", "rm link", "link"),
    "host renames": ("sed -i s/old/new/ d/g", "mv d/g d/e", "d/g"),
    "host renames the folder": ("sed -i s/old/new/ d/e/h", "mv d moved", "d/e/h"),
    "host makes the folder a file": ("sed -i s/old/new/ d/e/h", "rm -r d/e; touch d/e", "d/e/h"),
    "host swaps the folder": ("echo worker >> d/e/h", "mv d aside; mv twin d; touch d/new", "d/e/h"),
    "host swaps in a folder without it": ("echo worker >> d/e/h", "mv d aside; mv hollow d", "d/e/h"),
    "host swaps a folder that the worker emptied": ("rm d/e/h", "mv d aside; mv twin d", "d/e/h"),
    "host removes a dependency's file": (
        "sed -i s/old/new/ node_modules/a/f",
        "rm node_modules/a/f",
        "node_modules/a/f",
    ),
    "host swaps a dependency": (
        "echo worker >> node_modules/a/f",
        "cd node_modules; mv a old; mv b a",
        "node_modules/a/f",
    ),
    "host removes the folder": ("echo worker >> d/e/h", "rm -r d", "d/e/h"),
    "worker removes": ("rm f", "echo host >> f", "f"),
    "worker removes the folder": ("rm -r d", "echo host >> d/e/h", "d/e/h"),
    "host adds to a removed folder": ("rm -r d", "echo host > d/e/new", "d/e/new"),
    "both create": ("echo worker > new", "echo host > new", "new"),
    "modes": ("chmod +x f", "chmod 600 f", "f"),
    "links": ("ln -sf worker link", "ln -sf host link", "link"),
    "host makes the folder a link": ("echo worker > d/new", "mv d ../outside; ln -s ../outside d", "d"),
}


@pytest.mark.parametrize("when", ["afterwards", "meanwhile", "after a kill"])
@pytest.mark.parametrize("case", CASES)
def test_conflict(cloche, case, when):
    worker, host, path = CASES[case]
    workspace = Workspace(cloche, SETUP + TWINS)
    running = workspace.start(f"echo worker >> other; {worker}")
    if when == "afterwards":
        running.wait()
    elif when == "after a kill":
        running.signal(signal.SIGKILL)
        running.wait(-signal.SIGKILL)
    workspace.host(host)
    if when == "meanwhile":
        running.wait()
    # A later launch must not take the host's change for the starting point.
    workspace.work("true")
    assert path in workspace.conflicts()
    assert f"# conflict: {path}: the host" in workspace.diff()
    workspace.apply("other")
    assert workspace.host("cat other") == "old\nworker\n"


@pytest.mark.parametrize(
    "worker, host, expected",
    [
        ("echo new > f", "echo new > f", "new\n"),
        ("echo new > f", "touch f; cp f copy; mv copy f", "new\n"),
        ("touch f; : >> f", "echo host > f", "host\n"),
        ("echo new > d/new; cp d/new f", "echo host > d/host; chmod 700 d", "new\n"),
        ("mkdir both; echo new > both/a; cp both/a f", "mkdir both; echo host > both/b", "new\n"),
    ],
)
def test_no_conflict(cloche, worker, host, expected):
    workspace = Workspace(cloche, SETUP)
    workspace.work(worker)
    workspace.host(host)
    before = workspace.files()
    workspace.work("true")
    workspace.apply()
    assert workspace.host("cat f") == expected
    assert before.items() - workspace.files().items() <= {("f", before["f"])}


def test_a_rename_is_no_conflict_with_the_hosts_work_beside_it(cloche):
    workspace = Workspace(cloche, SETUP)
    running = workspace.start(
        "mv f renamed; mkdir -p node_modules/a; echo new | tee new d/new d/e/h node_modules/a/f"
    )
    workspace.host("echo host | tee mine d/mine d/e/mine; rm other; mkdir node_modules")
    running.wait()
    workspace.apply()
    assert workspace.host("cat renamed mine new d/new d/e/h node_modules/a/f") == "old\nhost\n" + "new\n" * 4


@pytest.mark.parametrize("folders", [50, 1000])
def test_a_removal_is_noticed_in_a_workspace_whose_folders_are_cached(cloche, folders):
    workspace = Workspace(cloche, f"mkdir {{1..{folders}}}; for name in *; do echo old > $name/f; done")
    cache = cloche.mkdir("runtime")
    cloche.env["XDG_RUNTIME_DIR"] = str(cache)
    wait_until(lambda: workspace.work("true") or any(cache.glob("*/folders/*")), "the folders are cached")
    running = workspace.start("sed -i s/old/new/ 7/f 8/f; touch 7/new")
    workspace.host("rm 7/f")
    running.wait()
    assert workspace.conflicts() == ["7/f"]


def test_a_launch_after_a_killed_one_notices_a_removal(cloche):
    workspace = Workspace(cloche)
    running = workspace.start("echo new > first")
    running.signal(signal.SIGKILL)
    running.wait(-signal.SIGKILL)
    workspace.host("echo old > f")
    running = workspace.start("sed -i s/old/new/ f")
    workspace.host("rm f")
    running.wait()
    assert workspace.conflicts() == ["f"]


def test_a_launch_builds_on_what_the_host_did_before_it(cloche):
    workspace = Workspace(cloche, SETUP)
    workspace.work("echo first >> other")
    workspace.host("echo host >> f")
    workspace.work("echo second >> f")
    workspace.apply()
    workspace.host("echo host >> other")
    assert workspace.work("echo third >> other; cat other") == "old\nfirst\nhost\nthird\n"
    assert workspace.changed() == {"other": "modified"}
    workspace.apply()
    assert workspace.host("cat f") == "old\nhost\nsecond\n"


def test_the_second_of_two_stages_conflicts_with_the_first(cloche):
    first, second = Workspace(cloche, SETUP), Workspace(cloche)
    second.name = "second"
    first.work("echo first > f")
    second.work("echo second > f; echo second > other")
    first.apply()
    assert second.conflicts() == ["f"]


def test_nothing_is_written_through_a_link(cloche):
    outside = cloche.write("outside/file", "outside\n").parent
    workspace = Workspace(cloche, "ln -s ../outside/file a; ln -s ../outside b; ln ../outside/file c")
    before = snapshot(outside)
    workspace.work("rm a b; echo new > a; mkdir b; echo new > b/file; chmod 600 c")
    workspace.apply("b/file", "a", "c")
    assert workspace.host("cat a b/file; stat -c %a c") == "new\nnew\n600\n"
    assert snapshot(outside) == before


def test_a_masked_path_is_neither_shown_nor_touched(cloche):
    workspace = Workspace(cloche, "mkdir d; echo private > d/key; echo plain > d/plain; echo private > top")
    workspace.work("rm -r d; echo worker > top")
    workspace.work(
        "echo worker > later", "--mask=project/top", "--mask=project/d/key", "--mask=project/later"
    )
    assert "private" not in workspace.diff()
    workspace.apply()
    workspace.apply("top", "d", "d/key", "later")
    assert workspace.host("ls . d; cat top d/key") == ".:\nd\ntop\n\nd:\nkey\nprivate\nprivate\n"


def test_refused_while_a_worker_runs(cloche):
    workspace = Workspace(cloche)
    running = workspace.start("echo new > f")
    for action in "apply", "rm":
        assert "in use by a running worker" in cloche.refused("stage", action, workspace.name)
    assert "# warning: the stage is in use" in workspace.diff()
    assert workspace.files() == {}
    running.wait()
    workspace.apply()
    assert workspace.host("cat f") == "new\n"


MIXED = """
echo new > f; rm -r d; echo file > d; rm other; mkdir other; echo in > other/in; ln -sf other link
echo 'seen' > .gitignore; echo built > built; echo seen > seen; git add -f seen; git reset -q built
git commit -qam second; git branch -qD packed; git tag second"""


def prepare_mixed(cloche, name):
    workspace = Workspace(cloche, SETUP + "; echo built > .gitignore", name, repository=True)
    workspace.host("git branch packed; git pack-refs --all")
    workspace.work(MIXED)
    return workspace


def check_each_is_old_or_new(now, old, new):
    for path in now.keys() | old.keys() | new.keys():
        assert ".cloche-" in path or now.get(path) in (old.get(path), new.get(path)), path


def check_finished(workspace, new):
    assert workspace.files() == new
    assert workspace.host("find . -name '*.lock' -o -name '.cloche-*'; git fsck --no-dangling 2>&1") == ""
    assert workspace.host("git log --format=%s; git for-each-ref --format='%(refname:short)'") == (
        "second\nfirst\nmain\nsecond\n"
    )
    assert workspace.git("diff", "--cached", "--name-only") == ""


@pytest.mark.parametrize(
    "call, stride",
    [
        ("renameat2", 9),
        *(
            pytest.param(call, 1, marks=pytest.mark.slow)
            for call in ["renameat", "renameat2", "unlinkat", "sendfile"]
        ),
    ],
)
def test_killed_at_any_moment(cloche, call, stride):
    whole = prepare_mixed(cloche, "whole")
    old = whole.files()
    whole.apply()
    new = whole.files()
    for moment in range(1, 1000, stride):
        workspace = prepare_mixed(cloche, f"at-{moment}")
        kill = [*STRACE, "-o/dev/null", f"-etrace={call}", f"-einject={call}:signal=KILL:when={moment}"]
        if cloche.host(*kill, cloche.path, "stage", "apply", workspace.name, status=None).status == 0:
            break
        check_each_is_old_or_new(workspace.files(), old, new)
        workspace.apply()
        check_finished(workspace, new)
    assert moment > 1


def test_each_step_is_on_the_disk_before_the_next_counts_on_it(cloche):
    workspace = Workspace(cloche, SETUP, repository=True)
    workspace.work("echo new > d/e/h; rm f; git commit -qam second")
    trace = [*STRACE, "-y", "-otrace", "-etrace=fsync,linkat,renameat2,renameat,unlinkat"]
    cloche.host(*trace, cloche.path, "stage", "apply", workspace.name)
    synced, unsynced = False, set()
    calls = re.findall(r"(\w+)\((?:\d+<(.*?)>)?(.*) = 0", (cloche.dir / "trace").read_text())
    for call, path, rest in calls:
        if call == "fsync":
            synced = "/#" in path
            unsynced.discard(path)
        elif call == "linkat":
            assert synced, "a file got its name before its content was stored"
            synced = False
        elif "/upper" in path:
            assert not unsynced, "the stage's copy went first"
        elif path.startswith(str(workspace.dir)):
            assert '"main"' not in rest or not any("/objects" in folder for folder in unsynced)
            unsynced.add(path)
    assert any(call == "linkat" for call, _, _ in calls) and any("/upper" in path for _, path, _ in calls)


def test_a_rerun_straight_after_killing_the_command(cloche):
    workspace = Workspace(cloche)
    workspace.work("for name in {1000..1999}; do echo new > $name; done")
    running = cloche.start("stage", "apply", workspace.name)
    wait_until((workspace.dir / "1000").exists, "the first file is there")
    running.signal(signal.SIGKILL)
    workspace.apply()
    assert [content for _, content in workspace.files().values()] == [b"new\n"] * 1000


def test_out_of_disk(cloche):
    workspace = Workspace(cloche, "for name in a b c d; do echo old > $name; done")
    old = workspace.files()
    workspace.work("for name in a b c d; do yes $name | head -c 400000 > $name; done")
    script = f"""
        mkdir small; mount -t tmpfs -o size=1m small small; cp -a project/. small; mount --bind small project
        apply="setpriv --inh-caps=-all --ambient-caps=-all {cloche.path} stage apply project"
        $apply && exit 1; cp -a project halfway
        mount --options-mode ignore -o remount,size=8m small; $apply; cp -a project finished"""
    result = cloche.host("unshare", "--mount", "--map-current-user", "--keep-caps", "sh", "-ec", script)
    assert "No space left on device" in result.stderr
    halfway, new = snapshot(cloche.dir / "halfway"), snapshot(cloche.dir / "finished")
    assert [len(content) for _, content in new.values()] == [400000] * 4
    assert halfway.keys() == old.keys() and halfway not in (old, new)
    check_each_is_old_or_new(halfway, old, new)
