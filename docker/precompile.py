"""Fills a folder with compiled kernels, by labelling a small scene in each way that needs different ones."""

import os
import platform
import subprocess
import sys
import tempfile

from sfg_stream.config import PRESETS

# Numba would otherwise compile for the very model of CPU that builds the image. entrypoint.sh picks one of these.
TARGETS = ("generic", "x86-64-v3") if platform.machine() == "x86_64" else ("generic",)
SCENE = "from pathlib import Path; from sfg_stream.scenes import write_set; write_set(Path('.'), 0, 3, 320, 240)"
WAYS = (
    *(("--preset", preset, "--overlay", "drawn") for preset in PRESETS),
    ("--edges", "edges"),
    # Arrays from another process are read-only, which is another type to Numba.
    ("--overlay", "drawn", "--set", "placement=process"),
)


def main(cache: str) -> None:
    for target in TARGETS:
        settings = {"NUMBA_CPU_NAME": target, "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": cache}
        runs = [["-m", "sfg_stream", "run", "images", *way] for way in WAYS]
        with tempfile.TemporaryDirectory() as folder:
            for arguments in (["-c", SCENE], *runs):
                subprocess.run([sys.executable, *arguments], cwd=folder, env=os.environ | settings, check=True)


if __name__ == "__main__":
    main(sys.argv[1])
