"""The β-TCVAE (Chen et al., 2018) on chunks of video, as in MTC-VAE's comparison. Chapter 11.

It has one code, and asks only that its units be independent. We call a unit content if little of
its variance lies within videos. Both halves of ``Codes`` have all the units, with zeros in place of
the other half's.
"""

from dataclasses import dataclass
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtclib.checks import Count, Weight, check_count
from mtclib.model import Codes, Model, Settings
from mtclib.models.presets import PRESETS
from mtclib.nn.blocks import apply_to_each, chunk_indices, join_chunks, per_chunk
from mtclib.nn.conv3d import Decoder3d, Encoder3d
from mtclib.nn.frames import NETWORKS
from mtclib.nn.gaussian import Gaussian, log_aggregate, log_standard_normal, pairwise_log_density

FEATURES = 32  # of each frame, for networks that are shared by the frames


@dataclass(frozen=True)
class TCVAESettings(Settings):
    """The defaults are those of MTC-VAE's comparison, with as many units as MTC-VAE has in all."""

    PER_PIXEL = ("kl_weight",)

    chunk: Count = 5
    window: int = 10  # two chunks are taken from it, to see which units change
    content_share: Weight = 0.5  # the most of a content unit's variance that is within videos
    units: Count = 21
    beta: Weight = 5.0
    annealing: Weight = 0.1  # the share of training in which the units' own KL fades in
    # Departures from the paper.
    networks: Literal["conv3d", "compact", "paint", "glimpse"] = "conv3d"
    kl_weight: Weight = 1.0
    narrow: Weight = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("window", self.window, least=self.chunk + 1)
        if not 0 < self.content_share < 1:
            raise ValueError(f"content_share must be between 0 and 1, not {self.content_share}.")


class TCVAE(Model):
    """A VAE whose KL term is cut in three, with a higher weight on the total correlation.

    Attributes:
        variances: Running estimates of each unit's variance within videos, and in all.

    Example:
        >>> model = TCVAE(size=32, networks="compact")
        >>> list(model(torch.rand(2, model.window, 3, 32, 32)))
        ['reconstruction', 'information', 'total_correlation', 'kl_units']
    """

    name, least_batch = "tcvae", 2
    Settings = TCVAESettings
    presets = PRESETS[name]
    settings: TCVAESettings
    variances: Tensor

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        s = self.settings
        self.window, self.stride, self.source_frames = s.window, s.chunk, s.chunk
        self.code_sizes = s.units, s.units
        if s.networks == "conv3d":
            self.encoder = Encoder3d(s.chunk, 3, s.size, s.units)
            self.decoder = Decoder3d(s.chunk, s.size, s.units, 0)
        else:  # frame networks, joined by layers that span the chunk
            self.networks = NETWORKS[s.networks](s.size, FEATURES, (FEATURES - 8, 8))
            self.gather = _mlp(s.chunk * FEATURES, 2 * s.units)
            self.scatter = _mlp(s.units, s.chunk * FEATURES)
        halves = torch.arange(s.units) % 2.0  # until training tells them apart
        self.register_buffer("variances", 1e-6 * torch.stack([halves, torch.ones(s.units)]))

    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        """The terms for one chunk x of each video. With equal weights they are the negative ELBO::

            information       = E log[q(z | x) / q(z)]
            total_correlation = E log[q(z) / Π_d q(z_d)]
            kl_units          = E log[Π_d q(z_d) / N(z; 0, I)]

        Those three, in which d counts the units, add up to the KL term.
        """
        c = self.settings.chunk
        first, second = torch.randperm(windows.shape[1] - c + 1)[:2].tolist()
        chunks = windows[:, first : first + c]
        q = self.posterior(chunks)
        z = q.sample()
        if self.training:
            with torch.no_grad():
                other = self.posterior(windows[:, second : second + c]).mean
                within, total = (q.mean - other).square().mean(0) / 2, q.mean.var(0)
                self.variances.lerp_(torch.stack([within, total]), 0.01)

        pairs = pairwise_log_density(q, z)  # (B, B, units)
        joint, product = log_aggregate(pairs.sum(2)), log_aggregate(pairs).sum(1)
        error = F.binary_cross_entropy_with_logits(self.logits(z), chunks, reduction="sum")
        return {
            "reconstruction": error / len(z),
            "information": (q.log_density(z) - joint).mean(),
            "total_correlation": (joint - product).mean(),
            "kl_units": (product - log_standard_normal(z)).mean(),
        }

    def loss_weights(self, progress: float) -> dict[str, float]:
        s = self.settings
        faded = max(0.95 - progress / s.annealing, 0) if s.annealing else 0  # the paper's lambda
        return {
            "reconstruction": 1.0,
            "information": s.kl_weight,
            "total_correlation": s.kl_weight * s.beta,
            "kl_units": s.kl_weight * (1 - faded),
        }

    def heavy_networks(self) -> list[nn.Module]:
        is_3d = self.settings.networks == "conv3d"
        return [self.encoder, self.decoder] if is_3d else self.networks.heavy()

    @property
    def is_content(self) -> Tensor:
        """Which units have less than ``content_share`` of their variance within videos."""
        return self.variances[0] < self.settings.content_share * self.variances[1]

    def posterior(self, chunks: Tensor) -> Gaussian:
        """``q(z | x)`` for chunks ``(N, c, 3, H, W)``."""
        if self.settings.networks == "conv3d":
            mean, log_variance = self.encoder(chunks)
        else:
            features = self.networks.encode(chunks.flatten(0, 1)).view(len(chunks), -1)
            mean, log_variance = self.gather(features).chunk(2, 1)
        return Gaussian(mean, log_variance - self.settings.narrow)

    def logits(self, z: Tensor) -> Tensor:
        """Decode codes ``(N, units)`` to chunks."""
        if self.settings.networks == "conv3d":
            return self.decoder(z[:, None], z[:, None, :0])[:, 0, 0]
        return self.networks.decode(self.scatter(z).view(-1, FEATURES)).unflatten(0, (len(z), -1))

    def chunk_starts(self, frames: int) -> Tensor:
        return chunk_indices(frames, self.stride, self.stride, overlap=True)[:, 0]

    def _encode(self, videos: Tensor, pool: bool) -> Codes:
        frames, c = videos.shape[1], self.stride
        q = self.posterior(videos[:, chunk_indices(frames, c, c, overlap=True)].flatten(0, 1))
        both = torch.stack([q.mean, q.log_variance.exp()]).unflatten(1, (len(videos), -1))
        content, motion = (
            (both[:, :, 0] if pool else both) * self.is_content,
            both * ~self.is_content,
        )
        return Codes(content[0], motion[0], frames, None, content[1], motion[1])

    def _decode(self, codes: Codes) -> Tensor:
        z = per_chunk(codes.content, codes.motion.shape[1]).where(self.is_content, codes.motion)
        return join_chunks(apply_to_each(self.logits, z).sigmoid(), codes.frames, overlap=True)


def _mlp(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 256), nn.SiLU(), nn.Linear(256, outputs))
