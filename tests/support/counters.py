"""The kernel's performance counters, which a host may keep from its users."""

import os
import platform
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

# A peak that must be found above a limit of 64 MiB. The kernel's figures are coarser with more processors.
PEAK_MIB = 80 + 2 * os.sysconf("SC_NPROCESSORS_ONLN") ** 2 * os.sysconf("SC_PAGESIZE") // 2**20

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
ASK_WITHOUT_ATTRIBUTES = """
import ctypes, errno, sys
ctypes.CDLL(None, use_errno=True).syscall(int(sys.argv[1]), None, 0, -1, -1, 0)
sys.exit(ctypes.get_errno() != errno.EFAULT)
"""


@cache
def allows_counters() -> bool:
    """A container's seccomp filter may refuse the call or kill the caller, whatever the setting says."""
    setting = Path("/proc/sys/kernel/perf_event_paranoid")
    if not setting.exists() or int(setting.read_text()) > 2:
        return False
    probe = sys.executable, "-c", ASK_WITHOUT_ATTRIBUTES, str(PERF_EVENT_OPEN[platform.machine()])
    return subprocess.run(probe, check=False).returncode == 0


def require_counters() -> None:
    if not allows_counters():
        pytest.skip("this host forbids performance counters")
