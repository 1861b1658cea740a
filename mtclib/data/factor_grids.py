"""Clips that walk through a data set which has one picture for every combination of its factors.

They are tested on generated files in the official layouts. The real files have not been run.
"""

import math
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mtclib.data.cache import cached
from mtclib.data.clips import SPLITS, Clip, Clips, resize
from mtclib.data.download import own_copy
from mtclib.data.synthetic import SPLIT_SIZES, Folded, bounce, travel


def open_grid(path: Path, key: str, sizes: tuple[int, ...]) -> NDArray[np.uint8]:
    """The pictures of an ``.npz`` or HDF5 file, indexed by their factors.

    They are unpacked once into the cache and mapped from there: the largest file holds 12.7 GB.
    """

    def write(draft: Path) -> None:
        with draft.open("wb") as file:
            if path.suffix == ".npz":
                with zipfile.ZipFile(path) as archive, archive.open(f"{key}.npy") as member:
                    shutil.copyfileobj(member, file)
                return
            import h5py

            with h5py.File(path) as archive:
                images = archive[key]
                header = {"descr": images.dtype.str, "fortran_order": False, "shape": images.shape}
                np.lib.format.write_array_header_1_0(file, header)
                step = images.chunks[0] if images.chunks else 10_000  # unpack each chunk once
                for start in range(0, len(images), step):
                    file.write(images[start : start + step].data)

    try:
        images = np.load(cached(path, key, write), mmap_mode="r")
    except (KeyError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is damaged, or holds no array called {key}.") from error
    if len(images) != math.prod(sizes) or images.dtype != np.uint8:
        raise ValueError(
            f"{path} holds {len(images):,} {images.dtype} pictures, not the {math.prod(sizes):,} "
            "uint8 ones of the version that the papers use."
        )
    return np.asarray(images).reshape(*sizes, *images.shape[1:])


def _numbers(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


class FactorGrid:
    """An official file, given itself or by its folder, and its factors in their order."""

    def __init__(self, clips: Clips, root: str | Path | None, sizes: dict[str, int]) -> None:
        path = own_copy(clips.name, root)
        self.path, self.names = path / clips.archive_name if path.is_dir() else path, list(sizes)
        if not self.path.exists():
            raise FileNotFoundError(f"{self.path} does not exist. Give the file itself as root.")
        self.images = open_grid(self.path, "images", tuple(sizes.values()))

    def frames(self, factors: Mapping[str, Any], size: int) -> Tensor:
        """Look up float32 ``(T, 3, H, W)``. A factor is one index, or one for each frame."""
        pictures = torch.from_numpy(self.images[tuple(factors[name] for name in self.names)])
        return resize(pictures.permute(0, 3, 1, 2).contiguous() / 255, size)


class Shapes3D(Folded):
    """3D Shapes (Burgess and Kim, 2018), with the factors of MTC-VAE's Table B.1.

    The size and the angle each swing between a first and a final value, 1 or 2 steps a frame.
    """

    name, fps = "3dshapes", 10.0
    origin, archive_name = "own", "3dshapes.h5"
    SIZES: ClassVar = {"floor": 10, "wall": 10, "object": 10, "scale": 8, "shape": 4, "angle": 15}
    CONTENT: ClassVar = {"floor": 10, "wall": 10, "object": 10, "shape": 4}
    MOTION: ClassVar = {
        **{"first_scale": 8, "final_scale": 8, "first_angle": 15, "final_angle": 15},
        "speed": 2,
    }
    content_factors: ClassVar = {name: _numbers(count) for name, count in CONTENT.items()}
    tracks: ClassVar = {"pose": 2}

    def __init__(
        self,
        split: str = "train",
        *,
        frames: int = 16,
        root: str | Path | None = None,
        **options: Any,
    ) -> None:
        super().__init__(split, frames=frames, **options)
        self.grid = FactorGrid(self, root, self.SIZES)
        self.archive, self.file = self.grid.path, self.grid.path.name

    def held_out(self, table: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        return {
            "appearance": table["object"],
            "motion": table["final_angle"] - table["first_angle"],
        }

    def derive(self, row: Mapping[str, int]) -> dict[str, Any]:
        paths, steps = {}, (row["speed"] + 1) * np.arange(self.frames)
        for name in ("scale", "angle"):
            first, final = row[f"first_{name}"], row[f"final_{name}"]
            paths[name] = first + np.sign(final - first) * bounce(steps, max(abs(final - first), 1))
        return paths | {"pose": np.stack([paths["scale"] / 3.5, paths["angle"] / 7], 1) - 1}

    def render(self, content: Mapping[str, Any], motion: Mapping[str, Any]) -> Tensor:
        return self.grid.frames({**motion} | {k: content[k] for k in self.CONTENT}, self.size)


class MPI3D(Clips):
    """MPI3D (Gondal et al., 2019) under the flow paper's rules.

    A large object moves more slowly, and the light decides along which axes the arm may move.
    """

    name, fps, causes = "mpi3d", 10.0, ("size", "camera", "light")
    origin, archive_name = "own", "mpi3d_real.npz"
    content_factors: ClassVar = {
        "colour": ("white", "green", "red", "blue", "brown", "olive"),
        "shape": ("cone", "cube", "cylinder", "hexagonal", "pyramid", "sphere"),
        "size": ("small", "large"),
        "camera": ("top", "centre", "bottom"),
        "light": ("purple", "sea green", "salmon"),
    }
    tracks: ClassVar = {"position": 2}
    SIZES: ClassVar = {k: len(v) for k, v in content_factors.items()} | {"across": 40, "up": 40}

    def __init__(
        self, split: str = "train", size: int = 64, frames: int = 16, root: str | Path | None = None
    ) -> None:
        super().__init__(split, size, frames)
        self.frames, self.grid = frames, FactorGrid(self, root, self.SIZES)
        self.archive, self.file = self.grid.path, self.grid.path.name

    def __len__(self) -> int:
        return SPLIT_SIZES[self.split]

    def __getitem__(self, index: int) -> Clip:
        seed = len(SPLITS) * range(len(self))[index] + SPLITS.index(self.split)
        rng = np.random.RandomState(seed)
        content = {name: rng.randint(self.SIZES[name]) for name in self.content_factors}
        speed = (4, 2)[content["size"]]  # the paper gives no figures
        free = ((0, 1), (1, 0), (1, 1))[content["light"]]
        across, up = (
            bounce(rng.randint(40) + f * travel(self.frames, speed, rng), 39) for f in free
        )
        motion = {"across": across, "up": up, "position": np.stack([across, up], 1) / 19.5 - 1}
        return Clip(self.grid.frames(content | motion, self.size), content | motion)

    def reenact(self, source: Clip, driver: Clip) -> Tensor | None:
        if not self.share_causes(source, driver):
            return None
        content = {name: source.factors[name] for name in self.content_factors}
        return self.grid.frames(driver.factors | content, self.size)
