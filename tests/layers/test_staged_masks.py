"""In a stage a mask has no gap, whatever the host does."""

import itertools
import shutil
import threading

import pytest

from support.layers import snapshot, staged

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
