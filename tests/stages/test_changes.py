"""A staged run and `apply`, or `git apply` of its diff, give what the same run gives without a stage."""

import random
import stat

import pytest

from support.stages import Workspace, snapshot

SETUP = r"""
mkdir -p tree/deep/er empty gone/inner to-file locked
for name in plain removed renamed to-folder to-link program private tree/a tree/deep/b tree/deep/er/c \
    gone/inner/d to-file/e locked/f emptied 'with space'; do seq 20 > "$name"; done
printf 'no end' > unended; printf 'one\r\ntwo\r\n' > returns; head -c 5000 /dev/urandom > binary
cp binary old-binary; : > was-empty; ln -s plain link; ln -s tree link-to-folder; ln -s nowhere link-to-file
ln plain twin-elsewhere; cp twin-elsewhere copy; mv copy twin-elsewhere; chmod 555 locked
"""

CHANGES = {
    "files": r"""
        sed -i s/7/seven/ plain; rm removed old-binary was-empty; mv renamed moved; : > emptied; : > new-empty
        printf ' yet' >> unended; printf 'three\r\n' >> returns; echo more >> 'with space'
        printf '\0\1\2' >> binary; seq 9000 | gzip -n > new-binary""",
    "folders": "mv tree wood; rm -r gone; rmdir empty; mkdir -p new/empty gone; echo again > gone/other",
    "types": """
        rm to-folder; mkdir to-folder; echo in > to-folder/in; rm -r to-file; echo now > to-file
        ln -sf /etc/hostname to-link; rm link-to-file; echo text > link-to-file; ln -sfn elsewhere link
        rm link-to-folder; mkdir link-to-folder; echo mine > link-to-folder/a; rm -r tree; ln -s gone tree""",
    "modes": """
        chmod +x program; chmod 600 private; chmod 700 tree; chmod u+w locked; echo new > locked/g
        rm locked/f; chmod u-w locked; echo x > plain; chmod 755 plain
        mkdir closed; echo x > closed/in; chmod 500 closed""",
    "names": r"""
        for name in $'new\nline' $'tab\t' $'\e[31m' 'quo"te' 'back\slash' $'\xff\xfe' é ' lead' 'trail ' \
            -rf '*' '"' 'a b/c' .wh.plain $(printf 'x%.0s' {1..255}); do
            mkdir -p -- "$(dirname -- "$name")"; echo text > "./$name"; done
        : > 'empty with space'; printf '\0' > $'binary \n'; chmod +x 'with space'""",
}


def as_git_sees(files):
    return {
        path: (stat.S_IFMT(mode), mode & stat.S_IXUSR, content)
        for path, (mode, content) in files.items()
        if not stat.S_ISDIR(mode)
    }


def check_against_unstaged(cloche, setup, scripts):
    staged = Workspace(cloche, setup)
    cloche.host("sh", "-c", "cp -a project direct && cp -a project patched && chmod -R u+w patched")
    # No patch can remove an empty folder, and one would be in the way of a file.
    cloche.host("find", "patched", "-mindepth", "1", "-type", "d", "-empty", "-delete")
    before = staged.files()
    for script in scripts:
        staged.work(script)
        cloche.run("-C", "direct", "--", "bash", "-ec", script)
    expected = snapshot(cloche.dir / "direct")
    assert staged.files() == before

    if "diff --git" in (patch := staged.diff()):
        cloche.host("git", "apply", "--whitespace=nowarn", input=patch, cwd=cloche.dir / "patched")
    assert as_git_sees(snapshot(cloche.dir / "patched")) == as_git_sees(expected)
    staged.apply()
    assert staged.files() == expected
    assert staged.diff() == ""
    assert list((staged.stored / "0/upper").iterdir()) == []


@pytest.mark.parametrize("kind", CHANGES)
def test_each_kind_of_change(cloche, kind):
    check_against_unstaged(cloche, SETUP, [CHANGES[kind]])


def random_script(dice, steps):
    """Steps that fail, such as removing what is not there, do so on both sides."""

    def path():
        return "/".join(dice.choices("abc", k=dice.randint(1, 3)))

    forms = [
        "echo {number} > {0}",
        "seq {number} >> {0}",
        "mkdir -p {0}",
        "mkdir -p $(dirname {0}); printf '\\0{number}' > {0}",
        "rm -rf {0}",
        "mv -T {0} {1}",
        "ln -sfT missing/{number} {0}",
        "chmod {mode} {0}",
        "sed -i 1d {0}",
        "touch {0}",
        "cp -rT {0} copy; rm -rf {1}; mv -T copy {1}; rm -rf copy",
    ]
    lines = (
        dice.choice(forms).format(
            path(), path(), number=dice.randrange(99), mode=dice.choice([700, 750, 755])
        )
        for _ in range(steps)
    )
    return "set +e; exec 2> /dev/null\n" + "\n".join(lines) + "\ntrue"


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 16))]
)
def test_random_work(cloche, seed):
    dice = random.Random(seed)
    setup = "mkdir -p a/a a/b b/c; for name in a/a/a a/a/b a/b/c a/c b/a b/c/a; do seq 9 > $name; done\n"
    check_against_unstaged(
        cloche, setup + random_script(dice, 10), [random_script(dice, 15) for _ in range(3)]
    )


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 6))])
def test_random_work_with_some_paths_applied_between_launches(cloche, seed):
    dice = random.Random(seed)
    staged = Workspace(
        cloche, "mkdir -p a/a a/b b/c; for name in a/a/a a/b/c a/c b/c/a; do seq 9 > $name; done"
    )
    cloche.host("cp", "-a", "project", "direct")
    for _ in range(3):
        staged.work(script := random_script(dice, 15))
        cloche.run("-C", "direct", "--", "bash", "-ec", script)
        if changed := sorted(staged.changed()):
            staged.apply(dice.choice(changed))
    staged.apply()
    assert staged.files() == snapshot(cloche.dir / "direct")


def test_files_that_their_owner_cannot_read(cloche):
    workspace = Workspace(cloche)
    workspace.work(
        "mkdir d; echo inside > d/f; chmod 0 d/f d", "--secret=A=env:A", env={"A": "not-in-any-file"}
    )
    assert "+inside\n" in workspace.diff()
    workspace.apply()
    assert (
        workspace.host("stat -c %a d; chmod 700 d; stat -c %a d/f; chmod 600 d/f; cat d/f")
        == "0\n0\ninside\n"
    )


def test_a_huge_file_of_holes_is_named_and_stays_sparse(cloche):
    workspace = Workspace(cloche)
    workspace.work(
        "truncate -s 100G huge; echo end >> huge", "--secret=A=env:A", env={"A": "not-in-any-file"}
    )
    assert "# not shown: huge is added" in workspace.diff()
    workspace.apply()
    status = (workspace.dir / "huge").stat()
    assert (status.st_size, status.st_blocks < 1000) == (100 * 2**30 + 4, True)
    assert workspace.host("tail -c 4 huge") == "end\n"


def test_what_cannot_be_carried_is_named(cloche):
    workspace = Workspace(cloche)
    deep = "for _ in {1..30}; do mkdir $(printf 'x%.0s' {1..200}); cd x*; done; echo lost > f"
    workspace.work(f"mkfifo pipe; echo kept > plain; {deep}")
    assert sorted(workspace.left_out().values()) == ["special", "too-deep"]
    workspace.apply()
    assert workspace.host("cat plain; ls pipe 2> /dev/null || echo none") == "kept\nnone\n"


def test_look_alikes_of_the_overlays_marks_remove_nothing(cloche):
    workspace = Workspace(cloche, "mkdir d; echo kept > d/f")
    script = """
import contextlib, os
open("d/empty", "w").close()
for path, name in ("d", "opaque"), ("d/empty", "whiteout"), ("d", "redirect"):
    with contextlib.suppress(OSError):
        os.setxattr(path, "user.overlay." + name, b"y")
"""
    workspace.work(f"python3 -c '{script}'")
    assert workspace.changed() == {"d/empty": "added"}


@pytest.mark.as_root
def test_root_leaves_the_files_to_the_workspaces_owner(cloche):
    workspace = Workspace(cloche, "echo one > f", repository=True)
    workspace.host("chown -R 4321:4322 .")
    workspace.work("echo two > f; mkdir d; ln -s f d/l; git add .; git commit -qm second")
    workspace.apply()
    assert workspace.host("cat f; find . ! -uid 4321 -o ! -gid 4322") == "two\n"
    assert workspace.git("-c", "safe.directory=*", "log", "--format=%s", "-1") == "second\n"
