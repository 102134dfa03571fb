"""Running the examples of a docs page exactly as they are printed."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from support import ROOT

_FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_INTERPRETERS = {"python": [sys.executable, "-c"], "sh": ["bash", "-euc"], "bash": ["bash", "-euc"]}


def blocks(page, language):
    """The text of each block in that language. `page` is relative to the repository."""
    return [code for fence, code in _FENCED.findall((ROOT / page).read_text("utf-8")) if fence == language]


def block(page, language, containing="", swap=None):
    """The one block that holds `containing`. `swap` maps text in it, such as a port, to what the test uses instead."""
    (code,) = [code for code in blocks(page, language) if containing in code]
    for printed, used in (swap or {}).items():
        assert printed in code, f"{page} no longer says {printed}"
        code = code.replace(printed, str(used))
    return code


@contextmanager
def started(code, language, cwd, env=None):
    """A Python or shell example in the background, with `sfg` on its path. What is left of it is killed afterwards."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": cwd}
    with psutil.Popen(
        [*_INTERPRETERS[language], code], env=os.environ | {"PATH": path} | (env or {}), **options
    ) as job:
        try:
            yield job
        finally:
            for process in [*job.children(recursive=True), job] if job.poll() is None else []:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def run(code, language, cwd, env=None):
    """Run an example, which has to succeed, and return what it printed."""
    with started(code, language, cwd, env) as job:
        output, errors = job.communicate()
    assert job.returncode == 0, errors
    return output
