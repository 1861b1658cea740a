"""Models. A new one is a subclass of :class:`Model` and a line in ``MODELS``."""

from mtclib.model import Model
from mtclib.models.baselines.cdsvae import CDSVAE
from mtclib.models.baselines.dsvae import DSVAE
from mtclib.models.baselines.spyl import SPYL
from mtclib.models.baselines.svglp import SVGLP
from mtclib.models.baselines.tcvae import TCVAE
from mtclib.models.marionette import Marionette
from mtclib.models.mtcvae import MTCVAE
from mtclib.models.shuffleflow import ShuffleFlow
from mtclib.portrait.warp import Warp

MODELS: dict[str, type[Model]] = {
    "mtcvae": MTCVAE,
    "shuffleflow": ShuffleFlow,
    "dsvae": DSVAE,
    "cdsvae": CDSVAE,
    "spyl": SPYL,
    "svglp": SVGLP,
    "tcvae": TCVAE,
    "marionette": Marionette,
    "warp": Warp,
}
