"""A folder of the lower layer can be renamed, as the kernel's overlay alone does not allow."""

import signal

import pytest

from support.layers import snapshot
from support.processes import wait_until

PRELUDE = """
import ctypes, errno, os
libc = ctypes.CDLL(None, use_errno=True)

def rename(old, new, flags=0):
    failed = libc.renameat2(-100, old.encode(), -100, new.encode(), flags)
    print(errno.errorcode[ctypes.get_errno()] if failed else "done")
"""
LISTING = """
for folder, _, names in sorted(os.walk(".")):
    print(folder, oct(os.stat(folder).st_mode))
    for path in sorted(os.path.join(folder, name) for name in names):
        print(path, oct(os.lstat(path).st_mode), os.path.isfile(path) and open(path).read())
"""


@pytest.mark.parametrize(
    "script",
    [
        "os.rename('folder', 'new')",
        "os.rename('folder/', 'empty/')",
        "os.rename('folder/inner', 'full/new'); os.rename('full', 'folder/inner')",
        "open('folder/inner/added', 'w'); os.remove('folder/other'); os.rename('folder', 'new')",
        "os.rename('folder', 'new'); os.rename('new', 'folder'); os.rename('folder', 'again')",
        "os.rename('inner', 'new', src_dir_fd=os.open('folder', 0), dst_dir_fd=os.open('empty', 0))",
        "t = os.stat('folder'); os.rename('folder', 'a'); print(t.st_mtime - os.stat('a').st_mtime)",
        "f = open('folder/other', 'a'); os.rename('folder', 'new'); f.write('late'); f.close()",
        "rename('folder', 'full'); rename('folder', 'kept'); rename('folder', 'folder/inner/x')",
        "rename('folder', 'none/x'); rename('folder/.', 'x')",
        "rename('folder', '/tmp/x'); rename('folder', 'folder')",
        "rename('folder', 'empty', 1); rename('folder', 'new', 1)",
        "rename('folder', 'full', 2); rename('kept', 'empty', 2)",
        "rename('folder/locked', 'folder/still-locked'); rename('folder/still-locked', 'elsewhere')",
    ],
)
def test_a_rename_does_what_it_does_without_a_stage(cloche, project, script):
    cloche.mkdir(project / "empty")
    cloche.write(project / "full/file")
    cloche.write(project / "folder/locked/tool", "text", 0o555)
    cloche.mkdir(project / "folder/locked", 0o555)
    cloche.host("ln", "-s", "../kept", project / "folder/link")
    before = snapshot(project)
    in_stage = cloche.python(PRELUDE + script + LISTING, "-C", project, "--stage=try").stdout
    assert snapshot(project) == before
    assert in_stage == cloche.python(PRELUDE + script + LISTING, "-C", project).stdout


def test_a_rename_that_cannot_be_finished_is_undone(cloche, project):
    cloche.write(project / "folder/inner/more/file")
    options = ["-C", project, "--stage=try", "--read", project / "folder/inner/more"]
    before = cloche.python(PRELUDE + LISTING, *options).stdout
    assert cloche.python(f"{PRELUDE}rename('folder', 'new'){LISTING}", *options).stdout == f"EBUSY\n{before}"


def test_no_file_moves_until_all_are_copied(cloche, project):
    for number in range(200):
        cloche.write(project / f"many/{number % 5}/{number}", "text")
    script = "import os; os.rename('many', 'new')"
    cloche.python(script, "-C", project, "--stage=try")
    (moved,) = (cloche.home / ".local/share/cloche/stages/try").glob("*/upper/new")
    births = cloche.host("stat", "-c%.9W", moved, *moved.glob("*/*")).stdout.replace(".", "").split()
    assert len(births) == 201 and max(map(int, births)) == int(births[0])


def test_a_rename_that_is_killed_loses_no_file(cloche, project):
    names = {f"file{n}" for n in range(40)}
    for name in names:
        cloche.write(project / "many/inner" / name, name)
    script = "import os; os.rename('many', 'new'); input()"
    running = cloche.start("run", "-C", project, "--stage=try", "--", "python3", "-c", script)
    upper = cloche.home / ".local/share/cloche/stages/try"
    wait_until(lambda: any(upper.glob("*/upper/new/inner/file*")), "the first file has moved")
    running.signal(signal.SIGKILL)
    running.wait(None)
    wait_until(lambda: cloche("stage", "apply", "try", status=None).status == 0, "the stage is applied")
    files = list(project.glob("*/inner/file?*"))
    assert sorted(path.name for path in files) == sorted(names)
    assert all(path.read_text() == path.name for path in files)
