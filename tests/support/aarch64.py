"""Debian's arm64 Python and Beltsight's aarch64 wheels, unpacked into a folder for qemu-user. Nothing needs root."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support.programs import missing, require_program

DOWNLOAD_WHEELS = Path(__file__).parents[2] / "deploy" / "download-wheels.sh"
CORTEX_A72 = (
    "Features\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
    "CPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n"
)


def emulated_python(folder):
    """The command of a Python that has the base install, on an emulated Cortex-A72, as in a Raspberry Pi 4."""
    qemu = require_program("qemu-aarch64", "apt-get install qemu-user")
    root = folder / "root"
    for package in _download_python(folder / "apt"):
        subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    python = (root / "usr/bin/python3").resolve()

    arguments = [folder / "wheels", "aarch64", python.name.removeprefix("python")]
    subprocess.run([DOWNLOAD_WHEELS, *arguments], env=os.environ | {"PYTHON": sys.executable}, check=True)
    for path in (folder / "wheels").glob("*.whl"):
        with zipfile.ZipFile(path) as wheel:
            wheel.extractall(root / "usr/lib/python3/dist-packages")

    # qemu 7 would show the host's processors here, on which onnxruntime crashes as it is imported.
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text("".join(f"processor\t: {n}\n{CORTEX_A72}\n" for n in range(os.cpu_count())))
    return [qemu, "-cpu", "cortex-a72", "-L", root, python, "-I"]


def _download_python(folder):
    """The packages' files. apt keeps its lists in `folder`, so the machine's own stay as they are."""
    apt = [require_program("apt-get", "run this on Debian"), "-qq"]
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Dir::State::Lists": folder / "lists",
        "Dir::State::status": folder / "status",
        "Dir::Cache": folder,
        "Debug::NoLocking": 1,
    }
    apt += [f"--option={key}={value}" for key, value in settings.items()]
    for name in ("lists", "archives"):
        (folder / name / "partial").mkdir(parents=True)
    (folder / "status").touch()
    subprocess.run([*apt, "update"], capture_output=True)  # a source without arm64 may fail, and does no harm
    download = ["install", "--download-only", "--no-install-recommends", "python3", "libstdc++6"]
    result = subprocess.run([*apt, *download], capture_output=True, text=True)
    if result.returncode:
        missing(f"needs apt sources that have arm64, as Debian's do: {result.stderr}")
    return sorted(folder.glob("archives/*.deb"))
