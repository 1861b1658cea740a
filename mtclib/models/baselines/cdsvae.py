"""The Contrastively Disentangled Sequential VAE (Bai, Wang and Gomes, 2021). Chapter 11."""

from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from torch import Tensor

from mtclib.checks import Count, Weight, one_of
from mtclib.models.baselines.dsvae import DSVAE, SEQUENTIAL, SEQUENTIAL_DATA, DSVAESettings
from mtclib.models.settings import ON_A_GPU, Presets
from mtclib.nn.estimators import mutual_information, nt_xent
from mtclib.nn.frames import NETWORKS
from mtclib.video.augment import recolour


@dataclass(frozen=True)
class ContrastiveSettings(DSVAESettings):
    """The networks that C-DSVAE and SPYL share, and the weights of their extra terms."""

    PER_PIXEL = (*DSVAESettings.PER_PIXEL, "information_weight", "contrast_weight")

    features: Count = 128
    width: Count = 256
    prior_layers: Count = 2
    posterior: Literal["full", "factorised", "shared"] = "shared"
    networks: Annotated[str, one_of(NETWORKS)] = "dcgan"
    information_weight: Weight = 1.0
    contrast_weight: Weight = 10.0


CONTRASTIVE = SEQUENTIAL | {"information_weight": 4.0}
PRESETS: Presets = {
    "small": {
        "default": CONTRASTIVE | {"contrast_weight": 40.0, "steps": 4500},
        **SEQUENTIAL_DATA,
    },
    "paper": {
        "default": ON_A_GPU | {"batch": 128, "steps": 7_000},
        "size 96": {"micro_batch": 64},  # to fit 12 GB
        "size 256": {"micro_batch": 13},
    },
}


class CDSVAE(DSVAE):
    """DSVAE, told by two kinds of altered copy what each code should ignore.

    Example:
        >>> model = CDSVAE(size=32, window=4, networks="compact", width=32)
        >>> list(model(torch.rand(2, model.window, 3, 32, 32)))[3:]
        ['information', 'contrast_content', 'contrast_motion']
    """

    name, least_batch = "cdsvae", 2
    Settings = ContrastiveSettings
    presets = PRESETS
    settings: ContrastiveSettings

    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        """Reordered frames keep the content, and other colours keep the motion."""
        x = self.features(windows)
        found = self.infer(x)
        order = torch.rand(x.shape[:2]).argsort(1)[..., None].to(x.device)
        same_content = self.infer(x.take_along_dim(order, 1), draw=False).z
        same_motion = self.infer(self.features(recolour(windows)), draw=False).w
        return self.elbo_terms(windows, found) | {
            "information": mutual_information(*found),
            "contrast_content": nt_xent(found.q_z.mean, same_content),
            "contrast_motion": nt_xent(found.q_w.mean.flatten(1), same_motion.flatten(1)),
        }

    def loss_weights(self, progress: float) -> dict[str, float]:
        s = self.settings
        return super().loss_weights(progress) | {
            "information": s.information_weight,
            "contrast_content": s.contrast_weight,
            "contrast_motion": s.contrast_weight,
        }
