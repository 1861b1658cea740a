"""Sample and Predict Your Latent (Naiman, Berman and Azencot, 2023). Chapter 11."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mtclib.checks import Count, Weight
from mtclib.models.baselines.cdsvae import CONTRASTIVE, ContrastiveSettings
from mtclib.models.baselines.dsvae import DSVAE, SEQUENTIAL_DATA
from mtclib.models.settings import ON_A_GPU, Presets
from mtclib.nn.estimators import info_nce, mutual_information
from mtclib.nn.gaussian import Gaussian, noise


@dataclass(frozen=True)
class SPYLSettings(ContrastiveSettings):
    """The defaults are those of the authors' code."""

    pixel_weight: Weight = 10.0
    beta_content: Weight = 5.0
    contrast_weight: Weight = 1.0
    contrast_start: Weight = 0.05  # the share of training before the contrastive terms count
    bank: Count = 4  # videos that are generated as negatives, for each real one


PRESETS: Presets = {
    "small": {
        "default": CONTRASTIVE
        | {"contrast_weight": 4.0, "pixel_weight": 1.0, "bank": 1, "steps": 2100},
        **SEQUENTIAL_DATA,
    },
    "paper": {
        "default": ON_A_GPU | {"learning_rate": 2e-3, "batch": 128, "steps": 70_000},
        "size 96": {"micro_batch": 43},  # to fit 12 GB
        "size 256": {"micro_batch": 7},
    },
}


def _contrast(anchor: Gaussian, positive: Tensor, bank: Gaussian) -> Tensor:
    """An anchor's negatives are the half of the bank that lies furthest from it."""
    distances = Gaussian(*(part[:, None].detach() for part in anchor)).kl(bank)
    furthest = distances.topk(max(len(bank.mean) // 2, 1), 1).indices
    return info_nce(anchor.mean, positive, bank.mean[furthest])


def _over_time(q: Gaussian) -> Gaussian:
    return Gaussian(*(part.mean(1) for part in q))


class SPYL(DSVAE):
    """C-DSVAE without augmentations: the model generates its own positives and negatives.

    Example:
        >>> model = SPYL(size=32, window=4, networks="compact", width=32)
        >>> list(model(torch.rand(2, model.window, 3, 32, 32)))[3:]
        ['information', 'contrast_content', 'contrast_motion']
    """

    name, least_batch = "spyl", 2
    Settings = SPYLSettings
    presets = PRESETS
    settings: SPYLSettings

    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        """A code must come back when it is decoded with a random other half, and encoded again."""
        found, count = self.infer(self.features(windows)), len(windows)

        def again(z: Tensor, w: Tensor) -> tuple[Gaussian, Gaussian]:
            read = self.infer(self.features(self.logits(z, w).sigmoid()), draw=False)
            return read.q_z, _over_time(read.q_w)

        with torch.no_grad():
            size = self.settings.bank * count
            z = noise((size + count, *found.z.shape[1:]), windows)
            epsilon = noise((size + count, *found.w.shape[1:]), windows)
            w = self.motion_prior.predict(self.motion_prior.sample(epsilon)).mean
            bank_z, bank_w = again(z[count:], w[count:])
        same_content = again(found.q_z.mean, w[:count])[0].mean
        same_motion = again(z[:count], found.q_w.mean)[1].mean
        return self.elbo_terms(windows, found) | {
            "information": mutual_information(*found),
            "contrast_content": _contrast(found.q_z, same_content, bank_z),
            "contrast_motion": _contrast(_over_time(found.q_w), same_motion, bank_w),
        }

    def loss_weights(self, progress: float) -> dict[str, float]:
        s = self.settings
        weight = s.contrast_weight * (progress >= s.contrast_start)
        return super().loss_weights(progress) | {
            "information": s.information_weight,
            "contrast_content": weight,
            "contrast_motion": weight,
        }
