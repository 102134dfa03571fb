"""The cache of compiled kernels is never needed, and never trusted where others can write."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import resource, sys
from sfg_stream.vision.compiled import kernel

@kernel
def answer():
    return ANSWER

ANSWER = {}
if len(sys.argv) > 1:
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
print(answer(), "loaded" if answer.stats.cache_hits else "compiled")
"""


@pytest.fixture
def run(tmp_path):
    def run(answer=1, max_file_bytes=None):
        program, text = tmp_path / "program.py", PROGRAM.format(answer)
        if not program.exists() or program.read_text() != text:
            program.write_text(text)
        command = [sys.executable, program, *([str(max_file_bytes)] if max_file_bytes else [])]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, env=environment, text=True).strip()

    return run


def test_a_full_disk_or_a_damaged_file_costs_only_the_cache(run, tmp_path):
    assert run() == "1 compiled"
    (index,), (code,) = (list(tmp_path.rglob(pattern)) for pattern in ("*.nbi", "*.nbc"))
    room_for_the_index_alone = (index.stat().st_size + code.stat().st_size) // 2
    assert run(2, room_for_the_index_alone) == "2 compiled"
    assert run(2) == "2 compiled"
    code.write_bytes(code.read_bytes()[:100])
    assert [run(2), run(2)] == ["2 compiled", "2 loaded"]


def test_nothing_is_loaded_from_a_folder_that_others_can_write(run, tmp_path):
    assert [run(), run()] == ["1 compiled", "1 loaded"]
    (folder,) = (tmp_path / "cache").iterdir()
    for opened, mode in ((folder, 0o1777), (folder.parent, 0o777)):
        opened.chmod(mode)
        assert run() == "1 compiled"
        opened.chmod(0o755)
    if os.geteuid() == 0:
        os.chown(folder, 10001, 10001)
        assert run() == "1 compiled"
