"""The models, by name. A new one is a subclass of ``Model`` and a line in ``MODELS``."""

from collections import UserDict
from pkgutil import resolve_name
from typing import Any

from mtclib.model import Model


class _ModelTable(UserDict[str, Any]):
    """Maps each name to its class. An entry ``"module:Class"`` is imported on first use."""

    def __getitem__(self, name: str) -> type[Model]:
        entry = self.data[name]
        return resolve_name(entry) if isinstance(entry, str) else entry


MODELS = _ModelTable(
    mtcvae="mtclib.models.mtcvae:MTCVAE",
    shuffleflow="mtclib.models.shuffleflow:ShuffleFlow",
    dsvae="mtclib.models.baselines.dsvae:DSVAE",
    cdsvae="mtclib.models.baselines.contrastive:CDSVAE",
    spyl="mtclib.models.baselines.contrastive:SPYL",
    svglp="mtclib.models.baselines.svglp:SVGLP",
    tcvae="mtclib.models.baselines.tcvae:TCVAE",
    marionette="mtclib.models.marionette:Marionette",
    warp="mtclib.portrait.warp:Warp",
)
