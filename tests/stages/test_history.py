"""`apply` brings over commits, refs and the index, and nothing that makes git run code."""

import pytest

from support.stages import PRELUDE, Workspace, snapshot

SETUP = "mkdir d; for name in a b d/c; do seq 9 > $name; done"
STATE = """
git for-each-ref --format='%(refname) %(subject) %(tree)'; git rev-parse --symbolic-full-name HEAD
git log --format='%s %T'; git ls-files --stage; git status --porcelain; git stash list --format=%T
"""
DATES = "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'; "
WORK = {
    "commit": "echo x >> a; git mv d e; git commit -qam second; echo y >> b; git add b; echo z >> b",
    "branches": """
        git switch -qc topic/x; git commit -q --allow-empty -m x; git tag -a v1 -m v1; git branch -qD old""",
    "file for folder": "git branch -qD old; git branch old/new; git branch -qD two/levels; git branch two",
    "stash": "echo 1 >> a; git stash -q; echo 2 >> b; git stash -q; echo new > n; git add -N n",
    "rebase": """
        git switch -q old; echo 1 >> a; git commit -qam mine; git switch -q main
        echo 2 >> b; git commit -qam theirs; git rebase -q main old""",
    "gc": "for n in 1 2 3; do seq $n 999 > a; git commit -qam $n; done; git gc -q --prune=now",
    "detached": "git switch -q --detach; git rm -q a; git commit -qm alone; git notes add -m note",
}


def repository(cloche, name="project", setup=""):
    workspace = Workspace(cloche, SETUP, name)
    workspace.host(
        f"{DATES} git init -q; git add .; git commit -qm first; "
        f"git branch old; git branch two/levels; {setup}"
    )
    return workspace


def check_against_unstaged(cloche, setup, work):
    staged, direct = repository(cloche, setup=setup), repository(cloche, "direct", setup)
    before = snapshot(staged.dir, with_git=True)
    staged.work(DATES + work, "--umask=022")
    cloche.run(
        "-C",
        direct.dir,
        "--umask=022",
        "--write",
        direct.dir / ".git",
        "--",
        "bash",
        "-c",
        PRELUDE + DATES + work,
    )
    assert "# .git: " in staged.diff()
    assert snapshot(staged.dir, with_git=True) == before
    staged.apply()
    assert staged.host(STATE) == direct.host(STATE) == staged.work(STATE)
    assert staged.host("git fsck --strict --no-dangling 2>&1 || true") == ""
    assert staged.files() == direct.files()
    assert (staged.review()["git"], staged.changed()) == ([], {})


@pytest.mark.parametrize("storage", ["", "git gc -q"], ids=["loose", "packed"])
@pytest.mark.parametrize("work", WORK)
def test_work_comes_over(cloche, work, storage):
    check_against_unstaged(cloche, storage, WORK[work])


@pytest.mark.parametrize(
    "setup",
    [
        "git update-index --index-version 4",
        "git config core.splitIndex true; git update-index --split-index",
        "git sparse-checkout set --sparse-index other",
    ],
)
def test_other_forms_of_the_index(cloche, setup):
    check_against_unstaged(cloche, setup, "echo x >> a; git commit -qam second; git rm -q b")


def test_a_linked_worktree(cloche):
    main = repository(cloche, "main", "git worktree add -q ../project old")
    workspace = Workspace(cloche)
    workspace.work("echo x >> a; git commit -qam second")
    workspace.apply()
    assert main.git("log", "--format=%s", "old") == "second\nfirst\n"
    assert workspace.git("status", "--porcelain") + main.git("status", "--porcelain") == ""


def test_a_submodule(cloche):
    repository(cloche, "library")
    workspace = repository(cloche, setup="git submodule -q add ../library; git commit -qm library")
    workspace.work("cd library; echo x >> a; git commit -qam inner; cd ..; git commit -qam outer")
    workspace.apply()
    assert (
        workspace.host("git status --porcelain; git log -1 --format=%s; git -C library log -1 --format=%s")
        == "outer\ninner\n"
    )


COMMIT = "git commit -q --allow-empty -m "


@pytest.mark.parametrize("pack", ["true", "git pack-refs --all"], ids=["loose", "packed"])
@pytest.mark.parametrize(
    "worker, host, path",
    [
        (COMMIT + "worker", COMMIT + "host", "refs/heads/main"),
        (f"git switch -q old; {COMMIT} worker; git switch -q main", "git branch -qD old", "refs/heads/old"),
        ("git branch -qD old", f"git switch -q old; {COMMIT} host; git switch -q main", "refs/heads/old"),
        ("git branch new", "git branch new/below", "refs/heads/new/below"),
        ("git switch -q old", "git switch -q two/levels", "HEAD"),
        ("git rm -q --cached a", "git update-index --chmod=+x a", "index: a"),
    ],
)
def test_conflict(cloche, pack, worker, host, path):
    workspace = repository(cloche, setup=pack)
    running = workspace.start(f"echo new > new; {worker}; {pack}")
    workspace.host(f"{host}; {pack}")
    running.wait()
    workspace.work("true")
    assert workspace.conflicts() == [f".git/{path}"]


def test_commits_wait_until_the_host_is_back_on_their_branch(cloche):
    workspace = repository(cloche)
    workspace.work("echo new > new; git add new; git commit -qm worker")
    workspace.host("git switch -q old")
    assert workspace.conflicts() == [".git/HEAD"]
    workspace.host("git switch -q main")
    workspace.apply()
    assert workspace.git("status", "--porcelain") == "" and workspace.git("ls-files", "new") == "new\n"


def test_the_hosts_other_work_stays(cloche):
    workspace = repository(cloche, setup="git gc -q")
    running = workspace.start("echo x >> a; git commit -qam worker; git branch -qD two/levels")
    workspace.host(
        "echo y >> b; git add b; git branch mine; git branch -f old $(git commit-tree -m host HEAD^{tree})"
    )
    running.wait()
    workspace.work("true")
    workspace.host("git gc -q")
    workspace.apply()
    assert (
        workspace.git("branch", "--format=%(refname:short) %(subject)")
        == "main worker\nmine first\nold host\n"
    )
    assert workspace.git("status", "--porcelain") == "M  b\n"
    assert workspace.git("log", "-1", "--format=%s", "main@{1}") == "first\n"


def test_a_look_at_the_status_does_not_hide_the_hosts_later_commits(cloche):
    workspace = repository(cloche)
    workspace.work("touch a; git status")
    workspace.host("echo x >> b; git commit -qam host")
    assert workspace.work("git status --porcelain") == ""


def test_paths_bring_no_history_unless_one_is_the_repository(cloche):
    workspace = repository(cloche)
    workspace.work("echo x >> a; git commit -qam second")
    workspace.apply("a")
    assert workspace.host("git log --format=%s; git status --porcelain") == "first\n M a\n"
    workspace.apply(".git")
    assert workspace.host("git log --format=%s; git status --porcelain") == "second\nfirst\n"


def test_nothing_that_git_runs_comes_over(cloche):
    workspace = repository(cloche, setup="mkdir hooks; git config core.hooksPath hooks")
    before = snapshot(workspace.dir, with_git=True)
    workspace.work(
        """set +e; git config core.fsmonitor 'touch ran'
        echo 'touch ran' | tee hooks/pre-commit .git/hooks/pre-commit
        mkdir .git/rebase-merge; echo 'exec touch ran' > .git/rebase-merge/git-rebase-todo
        echo '* filter=x' > .git/info/attributes; git replace HEAD $(git commit-tree -m other HEAD^{tree})
        git update-ref refs/remotes/origin/main HEAD; echo /tmp > .git/objects/info/alternates
        echo ../elsewhere > .git/commondir"""
    )
    assert workspace.left_out()[".git/commondir"] == "git-file"
    workspace.apply()
    workspace.apply(".git/commondir", ".git/hooks", "hooks", ".git/config")
    assert snapshot(workspace.dir, with_git=True) == before


HOOKS = """mkdir -p tools/hooks; echo true > tools/hooks/post-checkout; touch shared.config; git add .
git commit -qm hooks; git config core.hooksPath tools/hooks; git config include.path ../shared.config"""
PUT = """put() { git update-index --add --replace --cacheinfo \
    "$1,$(printf 'touch ran' | git hash-object -w --stdin),$2"; }; """


@pytest.mark.parametrize(
    "script",
    [
        "put 100755 tools/hooks/post-checkout",
        "put 100755 tools/hooks/pre-commit; git commit -qm hook; git reset -q HEAD^ -- tools",
        "put 100644 shared.config; git branch side $(git commit-tree -p HEAD -m x $(git write-tree)); "
        "git reset -q",
        "put 120000 tools; git tag v1 $(git commit-tree -m x $(git write-tree)); git reset -q",
    ],
    ids=["index", "commit", "config on a branch", "link on the way"],
)
def test_a_hook_does_not_come_over_in_the_history(cloche, script):
    workspace = repository(cloche, setup=HOOKS)
    before = snapshot(workspace.dir, with_git=True)
    workspace.work(PUT + script)
    assert "which git runs or obeys; name .git" in workspace.diff()
    workspace.apply()
    assert snapshot(workspace.dir, with_git=True) == before
    workspace.apply(".git")
    assert snapshot(workspace.dir, with_git=True) != before


def test_commits_beside_tracked_hooks_come_over(cloche):
    workspace = repository(cloche, setup=HOOKS)
    workspace.work("echo x > tools/new; git add .; git commit -qm one; git commit -q --allow-empty -m two")
    workspace.apply()
    assert workspace.git("log", "-2", "--format=%s").split() == ["two", "one"]


@pytest.mark.parametrize(
    "script, path",
    [
        ("git init -q new", "new/.git"),
        ("git init -q --bare new.git", "new.git"),
        ("echo 'gitdir: ../elsewhere' > d/.git", "d/.git"),
        ("mkdir d/.GIT; echo x > d/.GIT/config", "d/.GIT"),
        ("mkdir d/objects d/refs; cp .git/HEAD .git/config d", "d"),
        ("cp .git/HEAD .; echo .git > commondir", "HEAD"),
    ],
)
def test_a_repository_that_the_worker_made_is_flagged_and_stays(cloche, script, path):
    workspace = repository(cloche)
    workspace.work(script)
    assert f"# left out: {path} is a git repository that the worker made" in workspace.diff()
    workspace.apply()
    workspace.apply(path)
    assert (
        workspace.host(
            "find . -path ./.git -prune -o -iname .git -print -o -name HEAD -print -o -name config -print"
        )
        == ""
    )


def test_a_replaced_repository_takes_no_branch_with_it(cloche):
    workspace = repository(cloche)
    before = snapshot(workspace.dir, with_git=True)
    workspace.work("rm -rf .git; git init -q; git add .; git commit -qm again")
    assert workspace.left_out() == {".git": "repository"}
    workspace.apply()
    assert snapshot(workspace.dir, with_git=True) == before


BLOB = "blob=$(git rev-parse HEAD:a | sed 's|..|.git/objects/&/|'); "


@pytest.mark.parametrize(
    "damage",
    [
        BLOB + "cp -f $(git rev-parse HEAD:b | sed 's|..|.git/objects/&/|') $blob",
        BLOB + "rm -f $blob",
        BLOB + "rm -f $blob; mkfifo $blob",
        BLOB + "cp $blob copy; ln -sf $PWD/copy $blob",
        "git repack -qd; pack=$(ls .git/objects/pack/*.pack); chmod u+w $pack; "
        "yes | head -c 100 | dd of=$pack bs=1 seek=20 conv=notrunc",
        "git rev-parse HEAD:a > .git/refs/heads/blob",
        "echo 'ref: ../../outside' > .git/HEAD",
        "ln -s /etc/hostname .git/refs/heads/link",
        "echo nonsense > .git/index",
        "sed -i 's|d/c|../|' .git/index",
        r"tree=$(printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:a) | git mktree); "
        "git branch evil $(git commit-tree -m x $tree)",
    ],
)
def test_damaged_or_forged_history_stays_in_the_stage(cloche, damage):
    workspace = repository(cloche)
    before = snapshot(workspace.dir / ".git")
    workspace.work(f"echo x >> a; git commit -qam second; {damage}")
    assert "# left out: the commits, refs and index of .git" in workspace.apply().stdout
    assert snapshot(workspace.dir / ".git") == before


def test_the_workers_flags_cannot_hide_a_change_from_git_status(cloche):
    workspace = repository(cloche)
    workspace.work(
        "echo x >> a; git commit -qam x; git update-index --assume-unchanged a; "
        "git update-index --skip-worktree a b; echo y | tee -a a b"
    )
    workspace.apply()
    assert workspace.git("status", "--porcelain") == " M a\n M b\n"


def test_gits_own_lock_is_respected(cloche):
    workspace = repository(cloche)
    workspace.work("echo x >> a; git commit -qam second")
    workspace.host("touch .git/index.lock")
    before = snapshot(workspace.dir, with_git=True)
    assert "git has locked" in cloche.refused("stage", "apply", workspace.name)
    assert snapshot(workspace.dir, with_git=True) == before


def test_files_that_git_writes_anew_keep_their_modes(cloche):
    setup = "umask 002; mkdir d; touch d/same d/edited d/runs d/stops private; chmod +x d/stops"
    workspace = Workspace(cloche, setup, repository=True)
    workspace.work(
        "rm -r d; git checkout -q .; echo new > d/edited; chmod +x d/runs; chmod -x d/stops; "
        "chmod 600 private"
    )
    assert list(workspace.changed()) == ["d/edited", "d/runs", "d/stops", "private"]
    assert [line for line in workspace.diff().splitlines() if "# mode" in line] == ["# mode 0600: private"]
    workspace.apply()
    modes = workspace.host("stat -c %a d d/same d/edited d/runs d/stops private").split()
    assert modes == ["775", "664", "664", "775", "664", "600"]
