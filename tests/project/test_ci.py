"""That CI's two guards fail when they should."""

import os
import shutil
import subprocess
import sys

from support import ROOT

SKIPPING = """
import pytest

@pytest.mark.skip("needs an NVIDIA GPU")
def test_excused(): ...

def test_unexcused():
    pytest.importorskip("a_module_that_nobody_has")
"""


def test_a_skip_fails_unless_its_reason_is_listed(tmp_path):
    (tmp_path / "test_skipping.py").write_text(SKIPPING)
    (tmp_path / "test_whole_file.py").write_text("import pytest\npytest.skip('later', allow_module_level=True)")
    command = [sys.executable, "-m", "pytest", "-p", "conftest", "--strict-skips", "--continue-on-collection-errors"]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "1 failed, 1 skipped, 1 error" in result.stdout, result.stdout + result.stderr


LIBRARY = """
import warnings
def old(text, stacklevel): warnings.warn(text, DeprecationWarning, stacklevel)
def sound(): old("the library's own affair", 2)
"""
CALLER = "import library\nlibrary.old('blames us', 2)\nlibrary.old('blames itself', 1)\nlibrary.sound()"


def test_only_the_deprecations_of_our_own_calls_are_logged(tmp_path):
    shutil.copy(ROOT / ".ci" / "deprecations.py", tmp_path / "sitecustomize.py")
    (tmp_path / "library.py").write_text(LIBRARY)
    (caller := tmp_path / "sfg_nodes" / "caller.py").parent.mkdir()
    caller.write_text(CALLER)
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "SFG_DEPRECATIONS": str(tmp_path / "log")}
    subprocess.run([sys.executable, caller], env=environment, check=True)
    logged = [line.partition("Warning: ")[2] for line in (tmp_path / "log").read_text().splitlines()]
    assert list(filter(None, logged)) == ["blames us", "blames itself"]
