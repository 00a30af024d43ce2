"""The static library takes no names away from its users' programs."""

import subprocess

from support.stage import BUILD


def symbols(*arguments):
    listing = subprocess.check_output(["nm", "--defined-only", "--extern-only", *arguments], text=True)
    return {line.split()[2].partition("@")[0] for line in listing.splitlines() if len(line.split()) == 3}


def test_it_exports_the_same_as_the_shared_library():
    static = {name for name in symbols(BUILD / "packaging/libcloche.a") if not name.startswith("__odr_asan")}
    assert "cloche_spawn" in static
    assert static == {name for name in symbols("--dynamic", BUILD / "libcloche.so") if not name.isupper()}
