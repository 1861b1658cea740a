"""Split a video into who is in it and what they do, and swap the two.

The names listed here are the public interface. Submodules are for reading.
"""

TYPE_CHECKING = False  # importing it from typing would take longer than all the rest
if TYPE_CHECKING:
    from typing import Any

    from mtclib.data import dataset
    from mtclib.data.clips import Clip
    from mtclib.evaluation.compare import compare
    from mtclib.evaluation.evaluate import evaluate
    from mtclib.evaluation.probing import probe
    from mtclib.inference.reenactment import reenact_files
    from mtclib.inference.saving import load
    from mtclib.models.base import Codes, Model, Stage
    from mtclib.models.cdsvae import CDSVAE
    from mtclib.models.dsvae import DSVAE
    from mtclib.models.marionette import Marionette
    from mtclib.models.mtcvae import MTCVAE
    from mtclib.models.shuffleflow import ShuffleFlow
    from mtclib.models.spyl import SPYL
    from mtclib.models.svglp import SVGLP
    from mtclib.models.tcvae import TCVAE
    from mtclib.models.warp import Warp
    from mtclib.training.train import train
    from mtclib.video.read import read_video
    from mtclib.video.write import write_video

__version__ = "0.3.0"
__all__ = [
    "CDSVAE",
    "DSVAE",
    "MTCVAE",
    "SPYL",
    "SVGLP",
    "TCVAE",
    "Clip",
    "Codes",
    "Marionette",
    "Model",
    "ShuffleFlow",
    "Stage",
    "Warp",
    "compare",
    "dataset",
    "evaluate",
    "load",
    "probe",
    "read_video",
    "reenact_files",
    "train",
    "write_video",
]

# Names are imported on first use, so that `import mtclib` and `--help` do not wait for torch.
_MODULES = {
    "CDSVAE": "models.cdsvae",
    "DSVAE": "models.dsvae",
    "SPYL": "models.spyl",
    "SVGLP": "models.svglp",
    "TCVAE": "models.tcvae",
    "MTCVAE": "models.mtcvae",
    "Clip": "data.clips",
    "Codes": "models.base",
    "Marionette": "models.marionette",
    "Model": "models.base",
    "ShuffleFlow": "models.shuffleflow",
    "Stage": "models.base",
    "compare": "evaluation.compare",
    "Warp": "models.warp",
    "dataset": "data",
    "evaluate": "evaluation.evaluate",
    "load": "inference.saving",
    "probe": "evaluation.probing",
    "read_video": "video.read",
    "reenact_files": "inference.reenactment",
    "train": "training.train",
    "write_video": "video.write",
}


def __getattr__(name: str) -> "Any":
    if name not in _MODULES:
        raise AttributeError(f"module 'mtclib' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"mtclib.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
