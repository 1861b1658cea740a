"""Fetch the playground's two JavaScript libraries with npm, once, and check them."""

import shutil
import subprocess
import tarfile
from pathlib import Path

import pooch

from mtclib.data.cache import cache_folder
from mtclib.files import atomic

# Each package's version, the SHA-256 of its archive, and the files that the site serves.
PACKAGES = {
    "onnxruntime-web": (
        "1.31.1",
        "bdccdb9fbb9ab537247c0c734e9b1d2b1b338b4f2a09faa58f0dc1cfa27c312c",
        ("dist/ort.wasm.bundle.min.mjs", "dist/ort-wasm-simd-threaded.wasm"),
    ),
    "gifenc": (
        "1.0.3",
        "29470c10132cd66ecac3b4da025b57ab9ec35df6e40215947f22eb2f14a128d4",
        ("dist/gifenc.esm.js", "LICENSE.md"),
    ),
}


class MissingRuntimeError(OSError):
    """A library is not in the cache, and could not be fetched."""


def _archive(name: str, version: str, checksum: str) -> Path:
    path = cache_folder() / "playground" / f"{name}-{version}.tgz"
    if path.exists():
        return path
    if (npm := shutil.which("npm")) is None:
        raise MissingRuntimeError(f"Install Node.js, whose npm fetches {name}, and build again.")
    with atomic(path) as draft:
        command = [npm, "pack", "--loglevel=error", "--fetch-retries=0", f"{name}@{version}"]
        done = subprocess.run(command, cwd=draft.parent, capture_output=True, text=True)
        if done.returncode:
            raise MissingRuntimeError(f"npm could not fetch {name}:\n{done.stderr}")
        if pooch.file_hash(draft) != checksum:
            raise MissingRuntimeError(f"npm gave a {path.name} with the wrong checksum.")
    return path


def fetch(folder: Path) -> None:
    """Unpack each library into a folder of its name."""
    for name, (version, checksum, members) in PACKAGES.items():
        with tarfile.open(_archive(name, version, checksum)) as archive:
            (folder / name).mkdir(exist_ok=True)
            for member in members:
                content = archive.extractfile(f"package/{member}").read()
                (folder / name / Path(member).name).write_bytes(content)
