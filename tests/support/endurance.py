"""What the tests of faults and of endurance share."""

import os

import pytest

from support.landlock import kernel_version

# `./dev soak` sets it.
LONG = bool(os.environ.get("CLOCHE_SOAK"))

needs_landlock = pytest.mark.skipif(kernel_version() < 2, reason="this kernel has no Landlock")

# The options for each kind of sandbox that has processes or files of its own to clear up.
each_kind_of_sandbox = pytest.mark.parametrize(
    "options",
    [
        pytest.param([], id="governed"),
        pytest.param(["--profile=trusted"], id="trusted"),
        pytest.param(["--private-root=../tmp"], id="on disk"),
        pytest.param(["--allow-port=9"], id="with a relay"),
        pytest.param(["-C.", "--stage=work"], id="staged", marks=pytest.mark.slow),
        pytest.param(["--backend=landlock"], id="landlock", marks=[pytest.mark.slow, needs_landlock]),
    ],
)
