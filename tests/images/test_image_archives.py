"""What `cloche image load` makes of whole, damaged and malformed archives."""

import bz2
import json
import lzma
import os
import random
import stat
import tarfile
from typing import Any

import pytest
from support.images import (
    MODIFIED,
    Image,
    directory,
    entry,
    file,
    gzipped,
    hard_link,
    plain,
    sha256,
    symlink,
    tar,
    zstd,
)

NOISE = random.Random(1).randbytes(700_000)


def tree(root):
    """The text of each file and link; None for an empty directory."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (root / folder / name for name in folders + files):
            if path.is_symlink():
                found[str(path.relative_to(root))] = "-> " + os.readlink(path)
            elif path.is_file() or not any(path.iterdir()):
                found[str(path.relative_to(root))] = path.read_text() if path.is_file() else None
    return found


def flip(data, position):
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


def in_two_members(data):
    return gzipped(data[:1000]) + gzipped(data[1000:])


@pytest.mark.parametrize("compress", [plain, gzipped, in_two_members, zstd, lzma.compress, bz2.compress])
def test_a_root_file_system_has_the_digest_of_its_expanded_tar(store, compress):
    archive = tar([directory("."), file("./etc/noise", NOISE)])
    assert (store.load(compress(archive), "one") / "etc/noise").read_bytes() == NOISE
    assert store.images() == {"one": f"sha256:{sha256(archive)}"}


@pytest.mark.parametrize("compress", [plain, gzipped, zstd])
@pytest.mark.parametrize("layout", ["docker_layout", "oci_layout"])
def test_a_saved_image_has_the_digest_of_its_configuration(store, layout, compress):
    image = Image([file("a", "old"), file("b", "kept")], [], [file("a", "new")])
    root = store.load(compress(tar(getattr(image, layout)("app:1", compress=compress))))
    assert tree(root) == {"a": "new", "b": "kept"}
    assert store.images() == {"app:1": image.digest}


def test_an_index_gives_the_image_for_this_processor(store):
    assert tree(store.load(Image([file("a", "1")]).oci_layout("app", nested=True))) == {"a": "1"}


def test_a_repeated_layer_may_be_a_link(store):
    image = Image([file("a", "1")], [file("a", "2")], [file("a", "1")])
    first, second, _, configuration, (_, text) = image.docker_layout("app")
    manifest = json.loads(text)
    manifest[0]["Layers"][2] = "again/layer.tar"
    link = symlink("again/layer.tar", f"../{first[0].name}")
    root = store.load([first, second, link, configuration, file("manifest.json", json.dumps(manifest))])
    assert tree(root) == {"a": "1"}


def test_several_images_load_under_their_own_names(store):
    one, two = Image([file("a", "1")]), Image([file("a", "2")])
    saved = [one.docker_layout("one:1", "first:1"), two.docker_layout("two:1")]
    manifest = [json.loads(entries.pop()[1])[0] for entries in saved]
    archive = [*saved[0], *saved[1], file("manifest.json", json.dumps(manifest))]
    assert "holds 2 images; leave NAME out" in store.refuses(archive)
    store.load(archive)
    assert store.images() == {"first:1": one.digest, "one:1": one.digest, "two:1": two.digest}


def test_a_root_file_system_may_have_a_manifest_and_whiteout_names(store):
    entries = [file("etc/a", "1"), file("etc/.wh.a", "2"), file("manifest.json", "{}")]
    assert tree(store.load(entries)) == {"etc/a": "1", "etc/.wh.a": "2", "manifest.json": "{}"}


LOWER = [file("d/old", "1"), file("d/sub/old", "1"), file("f", "1"), symlink("l", "d")]
UNTOUCHED: dict[str, Any] = {"f": "1", "l": "-> d"}
WHOLE: dict[str, Any] = {"d/old": "1", "d/sub/old": "1", **UNTOUCHED}
OPAQUE = file("d/.wh..wh..opq")


@pytest.mark.parametrize(
    "upper, expected",
    [
        ([file(".wh.d")], UNTOUCHED),
        ([file("d/.wh.sub"), file(".wh.absent")], {"d/old": "1", **UNTOUCHED}),
        ([file(".wh.l"), file(".wh.f")], {"d/old": "1", "d/sub/old": "1"}),
        ([OPAQUE], {"d": None, **UNTOUCHED}),
        ([OPAQUE, file("d/sub/new", "2")], {"d/sub/new": "2", **UNTOUCHED}),
        ([file("d/sub/new", "2"), directory("d/e"), OPAQUE], {"d/sub/new": "2", "d/e": None, **UNTOUCHED}),
        ([file("f", "2"), file(".wh.f")], {**WHOLE, "f": "2"}),
        ([file("new", "2"), file(".wh..wh..opq")], {"new": "2"}),
        ([file("d", "2")], {"d": "2", **UNTOUCHED}),
        ([directory("f"), directory("l")], {**WHOLE, "f": None, "l": None}),
        ([file("l", "2"), symlink("f", "/d")], {**WHOLE, "l": "2", "f": "-> /d"}),
        ([file("l/new", "2"), file("/d/rooted", "2")], {**WHOLE, "d/new": "2", "d/rooted": "2"}),
        ([hard_link("h", "f"), file("f", "2")], {**WHOLE, "h": "1", "f": "2"}),
    ],
)
def test_a_layer_changes_what_lies_below_it(store, upper, expected):
    assert tree(store.load(Image(LOWER, upper).docker_layout("app"))) == expected


@pytest.mark.both_users
def test_owners_devices_attributes_and_set_id_bits_are_dropped(store, user):
    root = store.load(
        [
            file("su", "x", 0o6755, uid=7, gid=7, pax_headers={"SCHILY.xattr.user.overlay.opaque": "y"}),
            entry("null", tarfile.CHRTYPE, devmajor=1, devminor=3),
            hard_link("also-null", "null"),
            entry("pipe", tarfile.FIFOTYPE),
        ]
    )
    status = (root / "su").stat()
    assert list(tree(root)) == ["su"]
    assert (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) == (0o755, user.uid, user.gid)
    assert os.listxattr(root / "su") == []


def test_closed_directories_take_later_entries_and_can_be_removed(store, cloche):
    lower = [directory("d", 0o555), directory("d/e", 0), file("d/e/a", "1", 0), file("d/b", "1", 0o444)]
    root = store.load(Image(lower, [file("d/e/c", "2"), file("d/.wh.b")]).docker_layout("app"))
    assert tree(root) == {"d/e/a": "1", "d/e/c": "2"}
    cloche("image", "rm", "app")
    assert store.files() == {}


def test_hard_links_and_times_are_kept(store):
    root = store.load([directory("d"), file("d/a", "1"), hard_link("b", "./d/a"), hard_link("d/a", "d/a")])
    assert (root / "b").samefile(root / "d/a")
    assert {(root / name).stat().st_mtime for name in ["d", "d/a", "b"]} == {MODIFIED}


def test_names_keep_their_bytes(store):
    names = ["caf\u00e9", "cafe\u0301", os.fsdecode(b"\xff\xfe"), "a\nb", "/".join(["long" * 50] * 10)]
    expected = {**dict.fromkeys(names, "1"), "link": "-> cafe\u0301"}
    assert tree(store.load([*(file(name, "1") for name in names), symlink("link", "cafe\u0301")])) == expected


def test_a_sparse_file_keeps_its_holes(store, cloche):
    cloche.host("sh", "-c", "truncate -s 9M f && echo middle >>f && truncate -s 20M f && tar -Scf f.tar f")
    stored = store.load((cloche.dir / "f.tar").read_bytes()) / "f"
    assert stored.read_bytes() == (cloche.dir / "f").read_bytes()
    assert stored.stat().st_blocks < 1000


def test_an_absolute_link_leads_to_the_images_own_directory(store, cloche):
    outside = cloche.write("outside/kept", "host").parent
    inside = str(outside).lstrip("/")
    lower = [file(f"{inside}/kept"), symlink("link", str(outside)), symlink("file", f"{outside}/kept")]
    upper = [file("link/new", "image"), file("link/.wh.kept"), file("file", "image")]
    root = store.load(Image(lower, upper).docker_layout("app"))
    assert tree(root) == {f"{inside}/new": "image", "link": f"-> {outside}", "file": "image"}
    assert tree(outside) == {"kept": "host"}


def test_a_link_may_climb_as_far_as_another_has_descended(store):
    entries = [directory("usr/lib"), file("a", "1"), symlink("lib", "usr/lib"), symlink("lib/a", "../../a")]
    assert (store.load(entries) / "lib/a").read_text() == "1"


@pytest.mark.both_users
@pytest.mark.parametrize("as_layer", [False, True])
@pytest.mark.parametrize(
    "entries",
    [
        lambda outside: [file("../" * 20 + f"{outside}/new")],
        lambda outside: [file("a/../../new")],
        lambda outside: [symlink("link", str(outside)), file("link/new")],
        lambda outside: [symlink("link", str(outside)), file("link/deeper/new")],
        lambda outside: [symlink("d/link", "../..")],
        lambda outside: [hard_link("link", f"{outside}/kept")],
        lambda outside: [hard_link("link", "../" * 20 + f"{outside}/kept")],
        lambda outside: [symlink("link", str(outside)), hard_link("hard", "link/kept")],
    ],
)
def test_what_leads_outside_is_refused(store, cloche, entries, as_layer):
    outside = cloche.write("outside/kept", "host").parent
    archive = Image(entries(outside)).docker_layout() if as_layer else entries(outside)
    assert "leads outside the image" in store.refuses(archive)
    assert tree(outside) == {"kept": "host"}
    assert (outside / "kept").stat().st_nlink == 1


def test_an_absolute_path_in_a_root_file_system_is_refused(store, cloche):
    assert "leads outside the image" in store.refuses([file(f"{cloche.dir}/new")])
    assert not (cloche.dir / "new").exists()


@pytest.mark.parametrize("name", [".wh...", ".wh..", ".wh."])
def test_a_whiteout_of_no_entry_is_refused(store, name):
    assert "leads outside the image" in store.refuses(Image(LOWER, [file(name)]).docker_layout())


WHOLE_TAR = tar([file("etc/a", "1"), file("etc/noise", NOISE), file("etc/b", "2")])


@pytest.mark.parametrize(
    "archive",
    [
        pytest.param(b"", id="empty"),
        pytest.param(bytes(10240), id="zeros"),
        pytest.param(b"<html>Not found</html>" * 100, id="text"),
        pytest.param(WHOLE_TAR[:1024], id="cut between entries"),
        pytest.param(WHOLE_TAR[:1100], id="cut in a header"),
        pytest.param(WHOLE_TAR[:300_000], id="cut in a file"),
        pytest.param(flip(WHOLE_TAR, 1030), id="header"),
        pytest.param(gzipped(WHOLE_TAR)[:-4], id="gzip cut"),
        pytest.param(flip(gzipped(WHOLE_TAR), 300_000), id="gzip bit"),
        pytest.param(zstd(WHOLE_TAR)[:-2], id="zstd cut"),
        pytest.param(flip(zstd(WHOLE_TAR), 300_000), id="zstd bit"),
    ],
)
def test_a_damaged_tar_is_refused_and_its_name_keeps_the_old_image(store, archive):
    store.load([file("a")], "app")
    assert "save or download it again" in store.refuses(archive, "app")


@pytest.mark.parametrize("layout", ["docker_layout", "oci_layout"])
def test_each_part_of_a_saved_image_is_needed_and_verified(store, layout):
    entries = getattr(Image([file("a", "1")], [file("b", NOISE)]), layout)("app")
    for index, (header, data) in enumerate(entries):
        rest = [*entries[:index], *entries[index + 1 :], file("repositories", "{}")]
        if header.name != "oci-layout":
            assert f"it lacks {header.name}" in store.refuses(rest)
            position = len(data) // 2 if len(header.name) > 64 else 0
            assert " again" in store.refuses([*rest, (header, flip(data, position))])


@pytest.mark.parametrize(
    "change", [{"Layers": []}, {"Layers": [1]}, {"Config": None}, {"Layers": ["../../../etc/passwd"]}]
)
def test_a_malformed_manifest_is_refused(store, change):
    *entries, (_, text) = Image([file("a")]).docker_layout()
    manifest = json.dumps([{**json.loads(text)[0], **change}])
    assert "save the image again" in store.refuses([*entries, file("manifest.json", manifest)])
