"""The kernel's performance counters, which a host may keep from its users."""

from pathlib import Path

import pytest


def require_counters() -> None:
    setting = Path("/proc/sys/kernel/perf_event_paranoid")
    if not setting.exists() or int(setting.read_text()) > 2:
        pytest.skip("this host forbids performance counters")
