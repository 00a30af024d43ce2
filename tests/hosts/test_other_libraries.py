"""A build against conda-forge's libraries, which are newer than Debian's and come without static ones."""

import hashlib
import json
import re
import subprocess

import pytest

from support import REPOSITORY, conda
from support.launches import HIDDEN, TOKEN
from support.stage import ORDINARY, scratch_folder

pytestmark = pytest.mark.outside_ci

PACKAGES = "jansson libsodium nettle libarchive openssl zlib zstd brotli libgit2".split()


@pytest.fixture(scope="module")
def configure():
    """Runs `meson setup` on a new folder, with those libraries and no others."""
    with scratch_folder(ORDINARY) as folder:
        prefix = folder / "libraries"
        conda.install(prefix, *PACKAGES)
        for description in prefix.glob("lib/pkgconfig/*.pc"):
            # Their private requirements are for static links, and name packages that are not there.
            text = re.sub("(?m)^Requires.private.*", "", description.read_text())
            # It is a link into micromamba's cache.
            description.unlink()
            # By its path, or Meson would find Debian's static library of that name.
            description.write_text(text.replace("-ljansson", f"{prefix}/lib/libjansson.so"))

        def run(name, *options):
            search = f"-Dc_args=-isystem{prefix}/include", f"-Dc_link_args=-Wl,-rpath,{prefix}/lib"
            env = {"PATH": "/usr/bin:/bin", "PKG_CONFIG_LIBDIR": f"{prefix}/lib/pkgconfig"}
            command = ["meson", "setup", folder / name, REPOSITORY, "-Dwerror=true", *search, *options]
            return folder / name, subprocess.run(command, env=env, capture_output=True, text=True)

        yield run


@pytest.fixture(scope="module")
def build(configure):
    folder, done = configure("build", "-Doptimization=0")
    assert done.returncode == 0 and "so this build is dynamic" in done.stdout, done.stdout
    subprocess.run(["ninja", "-k0", "-C", folder], check=True)
    return folder


def test_a_static_build_that_was_asked_for_says_what_it_lacks(configure):
    _, done = configure("static", "-Dstatic=enabled")
    assert done.returncode != 0 and "configure with -Dstatic=disabled" in done.stdout


def test_the_dynamic_build_works(cloche):
    libraries = cloche.host("ldd", cloche.path).stdout
    assert all(f"/libraries/lib/lib{name}.so" in libraries for name in ("jansson", "sodium", "nettle"))
    cloche.write("data", "text")
    options = "--secret=TOKEN", "--record=record.json", "--input=data", "-C", "."
    assert cloche.sh("echo $TOKEN", *options, env={"TOKEN": TOKEN}).stdout == f"{HIDDEN}\n"
    assert hashlib.sha256(b"text").hexdigest() in json.dumps(cloche.record())
    refused = "curl -so /dev/null -w '%{http_code}' http://refused.example.org/"
    assert cloche.sh(refused, "--allow-host=allowed.example.org").stdout == "403"
