"""Which of ./dev's commands runs a test, and which skips are expected. See CONTRIBUTING.md."""

import os
import re
import shutil

import pytest

from support.stage import BUILD

SANITIZED = (BUILD / "hooks.o").exists()
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"

# The tests of one engine or cluster share it through an xdist group, which so tells what they need.
SERVERS = {"docker": "dockerd", "podman": "podman", "slurm": "slurmctld"}

# What no package can supply. Each is a pattern to search for in a skip's reason.
EXPECTED_SKIPS = [
    "this host delegates no cgroup v2",
    "this host forbids performance counters",
    "this host has no micromamba",
    "this host offers no keyrings",
    "this host runs no 32-bit programs",
    "this host's /bin is no link",
    "this kernel's Landlock has no scopes",
    "this kernel has no Landlock",
    "this kernel refuses TIOCSTI",
    "this file system has no extended attributes",
    "no device can be made in the scratch folder",
    "a rootless Podman keeps the groups",
    "the C tests run this processor's own kernel",
    "only the sanitizers' build is dynamic",
]
EXPECTED_WITHOUT_ROOT = r"\broot\b"
EXPECTED_UNDER_SANITIZERS = "sanitizer|ASan"

_only_plain = False


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--tier", action="append", choices=["plain", "check", "all"], help="run only the tests of these tiers"
    )
    parser.addoption("--strict-skips", action="store_true", help="fail a test whose skip is not expected")


def pytest_configure(config: pytest.Config) -> None:
    global _only_plain
    _only_plain = config.getoption("tier") == ["plain"]


def forbid_in_plain_tier(program: str) -> None:
    """Without this, a test that lacks its marker would be skipped in CI and never run."""
    assert not _only_plain, f'mark this test with @pytest.mark.needs("{program}")'


def needed_programs(item: pytest.Item) -> list[str]:
    groups = [name for marker in item.iter_markers("xdist_group") for name in marker.args]
    named = [name for marker in item.iter_markers("needs") for name in marker.args]
    return [*named, *(SERVERS[group] for group in groups if group in SERVERS)]


def tier_of(item: pytest.Item) -> str:
    if item.get_closest_marker("outside_ci"):
        return "all"
    return "check" if needed_programs(item) or item.get_closest_marker("slow") else "plain"


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if tiers := config.getoption("tier"):
        config.hook.pytest_deselected(items=[item for item in items if tier_of(item) not in tiers])
        items[:] = [item for item in items if tier_of(item) in tiers]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    for program in needed_programs(item):
        if not shutil.which(program, path=SYSTEM_PATH):
            pytest.skip(f"{program} is not installed; ./dev check installs what the tests need")


def is_expected(reason: str) -> bool:
    patterns = [
        *EXPECTED_SKIPS,
        *([EXPECTED_WITHOUT_ROOT] if os.getuid() != 0 else []),
        *([EXPECTED_UNDER_SANITIZERS] if SANITIZED else []),
    ]
    return any(re.search(pattern, reason) for pattern in patterns)


def judge_skip(config: pytest.Config, report) -> None:
    if not report.skipped or not config.getoption("strict_skips"):
        return
    reason = vars(report).pop("wasxfail") if hasattr(report, "wasxfail") else report.longrepr[2]
    if not is_expected(reason):
        report.outcome = "failed"
        report.longrepr = f"{reason}\nThis skip is not among the expected ones in tests/support/tiers.py."


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item):
    judge_skip(item.config, (yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: pytest.Collector):
    judge_skip(collector.config, (yield).get_result())
