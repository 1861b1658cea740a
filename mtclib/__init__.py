"""Split a video into who is in it and what they do, and swap the two.

The names listed here are the public interface. Submodules are for reading.
"""

TYPE_CHECKING = False  # importing it from typing would take longer than all the rest
if TYPE_CHECKING:
    from typing import Any

    from mtclib.data import dataset
    from mtclib.data.clips import Clip
    from mtclib.evaluation.comparison import compare
    from mtclib.evaluation.evaluate import evaluate
    from mtclib.evaluation.probing import probe
    from mtclib.model import Codes, Model, Stage
    from mtclib.models.baselines.contrastive import CDSVAE, SPYL
    from mtclib.models.baselines.dsvae import DSVAE
    from mtclib.models.baselines.svglp import SVGLP
    from mtclib.models.baselines.tcvae import TCVAE
    from mtclib.models.marionette import Marionette
    from mtclib.models.mtcvae import MTCVAE
    from mtclib.models.shuffleflow import ShuffleFlow
    from mtclib.portrait.warp import Warp
    from mtclib.runs.reenactment import reenact_files
    from mtclib.runs.saving import load
    from mtclib.trainer import train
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
    "CDSVAE": "models.baselines.contrastive",
    "DSVAE": "models.baselines.dsvae",
    "SPYL": "models.baselines.contrastive",
    "SVGLP": "models.baselines.svglp",
    "TCVAE": "models.baselines.tcvae",
    "MTCVAE": "models.mtcvae",
    "Clip": "data.clips",
    "Codes": "model",
    "Marionette": "models.marionette",
    "Model": "model",
    "ShuffleFlow": "models.shuffleflow",
    "Stage": "model",
    "compare": "evaluation.comparison",
    "Warp": "portrait.warp",
    "dataset": "data",
    "evaluate": "evaluation.evaluate",
    "load": "runs.saving",
    "probe": "evaluation.probing",
    "read_video": "video.read",
    "reenact_files": "runs.reenactment",
    "train": "trainer",
    "write_video": "video.write",
}


def __getattr__(name: str) -> "Any":
    if name not in _MODULES:
        raise AttributeError(f"module 'mtclib' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"mtclib.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
