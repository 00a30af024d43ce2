"""Watching for the host's changes takes few descriptors, watches and bytes."""

from pathlib import Path

import pytest

from support import late
from support.late import READ_ONLY, SHOWN, TOKEN, catch_up
from support.processes import descendants
from support.shell import Shell

project = late.project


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
