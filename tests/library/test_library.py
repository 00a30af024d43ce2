"""The shared library as users meet it."""

import re

import pytest

from support import REPOSITORY


@pytest.mark.both_users
def test_the_example_prints_its_secret_redacted(cloche):
    assert cloche.host(cloche.build / "examples/example-launch").stdout == "the token is [REDACTED]\n"


def test_it_exports_what_the_header_declares_and_nothing_else(cloche):
    listing = cloche.host("nm", "--dynamic", "--defined-only", cloche.build / "libcloche.so").stdout
    header = re.sub(r"/\*.*?\*/", "", (REPOSITORY / "include/cloche.h").read_text(), flags=re.DOTALL)
    declared = set(re.findall(r"\b(cloche_\w+)\(", header))
    listed = re.findall(r"(cloche_\S*);", (REPOSITORY / "src/cloche.map").read_text())
    assert sorted(listed) == sorted(declared), "src/cloche.map must list each function of cloche.h"
    assert set(re.findall(r" T (\w+)", listing)) == declared
    assert set(re.findall(r" T (\w+)@@CLOCHE_", listing)) == declared


@pytest.mark.needs("clang")
def test_the_header_is_plain_c_and_cpp(cloche):
    header = cloche.write("cloche.h", (REPOSITORY / "include/cloche.h").read_text())
    for language in ["-xc", "-std=c99"], ["-xc++", "-std=c++11"]:
        cloche.host("clang", *language, "-pedantic", "-Wall", "-Werror", "-fsyntax-only", header)


def test_the_supervisor_does_not_run_by_itself(cloche):
    assert "part of Cloche" in cloche.host(cloche.build / "cloche-supervisor", status=125).stderr
