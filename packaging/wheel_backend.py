"""Makes the wheel: `wheel_backend.py BUILD_FOLDER OUTPUT_FOLDER`, or as pip's build backend (PEP 517).

The command is the wheel's script, as it is, so that it starts no Python. The agent is data, which pip puts in the
`lib` beside that `bin`.
"""

import base64
import hashlib
import re
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MACHINES = {62: "x86_64", 183: "aarch64"}


def metadata() -> tuple[str, str]:
    """The version, and the text of METADATA."""
    ((version, summary),) = re.findall(r'VERSION (\S+) DESCRIPTION "(.*)"', (ROOT / "CMakeLists.txt").read_text())
    fields = f"Name: warpsight\nVersion: {version}\nSummary: {summary}\nRequires-Python: >=3.10\n"
    return version, f"Metadata-Version: 2.1\n{fields}"


def files_in(folder: Path) -> dict[str, bytes]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def make_wheel(build: Path, output: Path) -> Path:
    with tempfile.TemporaryDirectory() as prefix:
        subprocess.run(["cmake", "--install", build, "--prefix", prefix, "--strip"], check=True, stdout=sys.stderr)
        installed = files_in(Path(prefix))
    version, description = metadata()
    command = installed.pop("bin/warpsight")
    tag = f"py3-none-manylinux_2_28_{MACHINES[struct.unpack_from('<H', command, 18)[0]]}"
    data, info = f"warpsight-{version}.data", f"warpsight-{version}.dist-info"
    files = {f"warpsight/{name}": content for name, content in files_in(ROOT / "python/warpsight").items()}
    files |= {f"{data}/data/{name}": content for name, content in installed.items()}
    files |= {
        f"{data}/scripts/warpsight": command,
        f"{info}/METADATA": description.encode(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: warpsight\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
        f"{info}/entry_points.txt": b"[pytest11]\nwarpsight = warpsight.pytest_plugin\n",
    }
    files[f"{info}/RECORD"] = ("".join(map(record_line, files, files.values())) + f"{info}/RECORD,,\n").encode()
    path = output / f"warpsight-{version}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if content.startswith(b"\x7fELF") else 0o100644) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    made = subprocess.run([ROOT / "dev", "wheel", wheel_directory], check=True, stdout=subprocess.PIPE, text=True)
    return Path(made.stdout.strip()).name


if __name__ == "__main__":
    print(make_wheel(Path(sys.argv[1]), Path(sys.argv[2])))
