"""Two baselines that add contrastive terms to DSVAE's loss. Chapter 11.

They are the Contrastively Disentangled Sequential VAE (Bai, Wang and Gomes, 2021), and Sample and
Predict Your Latent (Naiman, Berman and Azencot, 2023). Shapes use B videos of T frames.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from mtclib.checks import Count, Weight, one_of
from mtclib.models.baselines.dsvae import DSVAE, DSVAESettings
from mtclib.models.presets import PRESETS
from mtclib.nn.frames import NETWORKS
from mtclib.nn.gaussian import Gaussian, log_aggregate, noise, pairwise_log_density

TEMPERATURE = 0.5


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


class CDSVAE(DSVAE):
    """DSVAE, with two augmentations that teach each code what it should ignore.

    Example:
        >>> model = CDSVAE(size=32, window=4, networks="compact", width=32)
        >>> list(model(torch.rand(2, model.window, 3, 32, 32)))[3:]
        ['information', 'contrast_content', 'contrast_motion']
    """

    name, least_batch = "cdsvae", 2
    Settings = ContrastiveSettings
    presets = PRESETS[name]
    settings: ContrastiveSettings

    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        """DSVAE's terms, I(z; w_t), and contrasts: shuffling keeps z, and recolouring keeps w."""
        x = self.features(windows)
        latent = self.infer(x)
        order = torch.rand(x.shape[:2]).argsort(1)[..., None].to(x.device)
        same_content = self.infer(x.take_along_dim(order, 1), sample=False).z
        same_motion = self.infer(self.features(recolour(windows)), sample=False).w
        return self.elbo_terms(windows, latent) | {
            "information": mutual_information(*latent),
            "contrast_content": nt_xent(latent.q_z.mean, same_content),
            "contrast_motion": nt_xent(latent.q_w.mean.flatten(1), same_motion.flatten(1)),
        }

    def loss_weights(self, progress: float) -> dict[str, float]:
        s = self.settings
        return super().loss_weights(progress) | {
            "information": s.information_weight,
            "contrast_content": s.contrast_weight,
            "contrast_motion": s.contrast_weight,
        }


@dataclass(frozen=True)
class SPYLSettings(ContrastiveSettings):
    """The defaults are those of the authors' code."""

    pixel_weight: Weight = 10.0
    beta_content: Weight = 5.0
    contrast_weight: Weight = 1.0
    contrast_start: Weight = 0.05  # the share of training before the contrastive terms count
    bank: Count = 4  # videos that are generated as negatives, for each real one


class SPYL(DSVAE):
    """C-DSVAE without augmentations: the model generates its own positives and negatives.

    Example:
        >>> model = SPYL(size=32, window=4, networks="compact", width=32)
        >>> list(model(torch.rand(2, model.window, 3, 32, 32)))[3:]
        ['information', 'contrast_content', 'contrast_motion']
    """

    name, least_batch = "spyl", 2
    Settings = SPYLSettings
    presets = PRESETS[name]
    settings: SPYLSettings

    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        """A code must come back when it is decoded with a random other half, and encoded again."""
        latent, count = self.infer(self.features(windows)), len(windows)

        def re_encode(z: Tensor, w: Tensor) -> tuple[Gaussian, Gaussian]:
            read = self.infer(self.features(self.logits(z, w).sigmoid()), sample=False)
            return read.q_z, _over_time(read.q_w)

        with torch.no_grad():
            size = self.settings.bank * count
            z = noise((size + count, *latent.z.shape[1:]), windows)
            epsilon = noise((size + count, *latent.w.shape[1:]), windows)
            w = self.motion_prior.predict(self.motion_prior.sample(epsilon)).mean
            bank_z, bank_w = re_encode(z[count:], w[count:])
        same_content = re_encode(latent.q_z.mean, w[:count])[0].mean
        same_motion = re_encode(z[:count], latent.q_w.mean)[1].mean
        return self.elbo_terms(windows, latent) | {
            "information": mutual_information(*latent),
            "contrast_content": _contrast(latent.q_z, same_content, bank_z),
            "contrast_motion": _contrast(_over_time(latent.q_w), same_motion, bank_w),
        }

    def loss_weights(self, progress: float) -> dict[str, float]:
        s = self.settings
        weight = s.contrast_weight * (progress >= s.contrast_start)
        return super().loss_weights(progress) | {
            "information": s.information_weight,
            "contrast_content": weight,
            "contrast_motion": weight,
        }


def mutual_information(q_z: Gaussian, z: Tensor, q_w: Gaussian, w: Tensor) -> Tensor:
    """``I(z; w_t) = E log[q(z, w_t) / q(z) q(w_t)]``, estimated from a batch: at most log B."""
    content = pairwise_log_density(q_z, z).sum(-1, keepdim=True)  # (B, B, 1)
    motion = pairwise_log_density(q_w, w).sum(-1)  # (B, B, T)
    return (log_aggregate(content + motion) - log_aggregate(content) - log_aggregate(motion)).mean()


def nt_xent(originals: Tensor, views: Tensor) -> Tensor:
    """SimCLR's loss: each of 2B vectors must pick its twin from the other 2B - 1, by cosine."""
    vectors = F.normalize(torch.cat([originals, views]), dim=1)
    index = torch.arange(len(vectors), device=vectors.device)
    scores = (vectors @ vectors.T / TEMPERATURE).masked_fill(index[:, None] == index, -torch.inf)
    return F.cross_entropy(scores, index.roll(len(views)))


def info_nce(anchors: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
    """Each anchor ``(B, D)`` must pick its positive from among its negatives ``(B, N, D)``."""
    candidates = torch.cat([positives[:, None], negatives], 1)
    scores = F.cosine_similarity(anchors[:, None], candidates, 2) / TEMPERATURE
    return -scores.log_softmax(1)[:, 0].mean()


def _contrast(anchor: Gaussian, positive: Tensor, bank: Gaussian) -> Tensor:
    """InfoNCE, whose negatives are the half of the bank that is furthest from the anchor."""
    distances = Gaussian(*(part[:, None].detach() for part in anchor)).kl(bank)
    furthest = distances.topk(max(len(bank.mean) // 2, 1), 1).indices
    return info_nce(anchor.mean, positive, bank.mean[furthest])


def _over_time(q: Gaussian) -> Gaussian:
    return Gaussian(*(part.mean(1) for part in q))


def recolour(videos: Tensor) -> Tensor:
    """Give each of the videos ``(B, T, 3, H, W)`` other colours and a little noise.

    The channels change places and are scaled by 0.6 to 1.4. Nothing moves.
    """
    swap = torch.eye(3)[torch.rand(len(videos), 3).argsort(1)]
    mix = ((0.6 + 0.8 * torch.rand(len(videos), 3, 1)) * swap).to(videos.device)
    grain = 0.02 * torch.randn(videos.shape[2:]).to(videos.device)
    return (torch.einsum("bij,btjhw->btihw", mix, videos) + grain).clamp(0, 1)
