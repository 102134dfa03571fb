"""With --strict-skips, as in CI, a skipped test fails unless its reason is listed here."""

import shutil
import subprocess

import pytest

from support import ROOT


def excuses():
    """Part of each reason for which a test may be skipped on this machine."""
    # CI has no GPU.
    yield "NVIDIA GPU"
    # CI installs PyTorch only where its CPU build is at hand, since the other takes gigabytes.
    yield "the adapt extra"
    # The data's licences keep it out of the repository, so a fresh clone has none.
    if not (ROOT.parent / "shared").exists():
        yield from ("on real photos", "reference scorer")
    # A container may forbid the private networks in which Ray, ROS and several hosts are tested.
    if shutil.which("ip") and subprocess.run([ROOT / "tools/loopback-only", "true"], capture_output=True).returncode:
        yield from ("private network", "network namespaces")


class StrictSkips:
    def __init__(self):
        self._excuses = list(excuses())

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self):
        return self._judged((yield))

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self):
        return self._judged((yield))

    def _judged(self, report):
        if report.skipped and isinstance(report.longrepr, tuple):
            *_, reason = report.longrepr
            if not any(excuse in reason for excuse in self._excuses):
                report.outcome, report.longrepr = "failed", f"{reason}\nThis reason is not listed in tests/skips.py."
        return report
