"""Runs sfg on emulated 64-bit Arm, and compares its labels with this machine's.

    uv run python tools/check_arm.py FOLDER

It needs Debian's qemu-user, micromamba and uv, and fills FOLDER with an Arm Python and the locked Arm wheels. Compiling
the kernels under emulation is very slow, so it takes only idle processor time.
"""

import os
import subprocess
import sys
from pathlib import Path

import click
import numpy as np

from sfg_stream import Labels, read_labels
from sfg_stream.scenes import write_set
from sfg_stream.scoring.matching import along, nearest_parallel

ROOT = Path(__file__).parents[1]
PYTHON = "{}.{}".format(*sys.version_info)
# The system shares time between sessions first, so `nice` alone would not give way to other terminals.
IDLY = ["setsid", "--wait", "sh", "-c", 'echo 19 > /proc/self/autogroup; exec nice -n 19 "$@"', "sh"]
# Rounding differs between processors, and moves what lay on a threshold.
LEAST_AGREEMENT, REACH = 0.95, 2.0
SYSTEM = "python/aarch64-conda-linux-gnu/sysroot"
# The Raspberry Pi 4's. qemu's default has long vector registers, which are far slower to emulate.
PROCESSOR = "cortex-a72"
CPUINFO = """processor\t: {}
Features\t: fp asimd crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd08
CPU revision\t: 3

"""


def call(*command: object, cwd: Path = ROOT, **environment: object) -> None:
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    subprocess.run(list(map(str, command)), check=True, cwd=cwd, env=variables)


def install(folder: Path) -> None:
    """The project goes in as a copy that both processors run, so the checkout may change meanwhile."""
    if not (folder / "python").exists():
        conda = f"python={PYTHON}", "sysroot_linux-aarch64>=2.28", "libstdcxx", "libzlib"
        where = "--prefix", folder / "python", "--platform", "linux-aarch64", "--channel", "conda-forge"
        call("micromamba", "create", "--yes", "--quiet", "--no-pyc", *where, *conda, CONDA_OVERRIDE_GLIBC="2.28")
    # qemu 7 would show this machine's own, and ONNX Runtime crashes on reading that.
    (proc := folder / SYSTEM / "proc").mkdir(exist_ok=True)
    (proc / "cpuinfo").write_text("".join(map(CPUINFO.format, range(os.cpu_count() or 1))))
    call("uv", "export", "--quiet", "--no-emit-project", "--no-hashes", "--output-file", folder / "locked.txt")
    pip = "uv", "pip", "install", "--quiet", "--compile-bytecode", "--target"
    wheels = "--python-platform", "aarch64-manylinux_2_28", "--requirements", folder / "locked.txt"
    call(*pip, folder / "wheels", *wheels, "psutil", "pytest", "pytest-timeout")
    call(*pip, folder / "project", "--no-deps", "--reinstall", ROOT)
    call("cp", "-r", ROOT / "tests", folder)


def on_arm(folder: Path, *arguments: object) -> None:
    python, system = folder / "python", folder / SYSTEM
    libraries = f"LD_LIBRARY_PATH={python / 'lib'}:{system / 'lib64'}"
    qemu = "qemu-aarch64", "-cpu", PROCESSOR, "-L", system, "-E", libraries
    paths = os.pathsep.join(str(folder / part) for part in ("project", "wheels", "tests"))
    call(*IDLY, *qemu, python / "bin" / "python", *arguments, cwd=folder, PYTHONPATH=paths)


def agreement(ours: Labels, theirs: Labels) -> float:
    """The share of our occlusions' length that theirs follow, with the same side in front."""
    one, other = (
        along(labels.occlusions.to_records(), np.sign(labels.occlusions.p_left - 0.5).tolist())
        for labels in (ours, theirs)
    )
    here, there = nearest_parallel(one, other, REACH)
    alike = (one.normal[here] * other.normal[there]).sum(axis=1) * one.value[here] * other.value[there] > 0
    return np.count_nonzero(alike) / len(one)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    install(folder)
    write_set(folder / "scene", seed=3, frames=3, width=320, height=240)
    label = "-m", "sfg_stream", "run", "scene/images", "--regions", "--out"
    call(sys.executable, *label, "here.jsonl", cwd=folder, PYTHONPATH=folder / "project")
    on_arm(folder, *label, "arm.jsonl")
    shares = []
    for ours, theirs in zip(read_labels(folder / "here.jsonl"), read_labels(folder / "arm.jsonl"), strict=True):
        shares.append(agreement(ours, theirs))
        counts = [f"{len(one.contours)} contours and {len(one.regions or ())} regions" for one in (ours, theirs)]
        print(f"frame {ours.seq}: {counts[0]} here, {counts[1]} on Arm; they agree on {shares[-1]:.2%}", flush=True)
    on_arm(folder, "-m", "sfg_stream", "demo", "--frames", 2)
    on_arm(folder, "-m", "pytest", "--quiet", "tests/vision")
    if min(shares) < LEAST_AGREEMENT:
        sys.exit(f"the labels should agree on at least {LEAST_AGREEMENT:.0%}")


if __name__ == "__main__":
    main()
