"""The Disentangled Sequential Autoencoder (Li and Mandt, 2018). Chapter 11.

One content for a video and one motion for each frame, with an LSTM prior on the motion. C-DSVAE
and SPYL add terms to its loss. Shapes use B videos of T frames.
"""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import torch
from torch import Tensor, nn

from mtclib.checks import Count, Weight, one_of
from mtclib.model import Codes, Model, Settings
from mtclib.models.presets import PRESETS
from mtclib.nn.blocks import apply_to_each, chunk_indices, join_chunks, per_chunk
from mtclib.nn.frames import LIKELIHOODS, NETWORKS, pixel_error
from mtclib.nn.gaussian import Gaussian
from mtclib.nn.priors import LSTMPrior


@dataclass(frozen=True)
class DSVAESettings(Settings):
    """The defaults are the published ones. The command line's reference page describes each."""

    PER_PIXEL: ClassVar[tuple[str, ...]] = ("beta_content", "beta_motion")

    window: Count = 8
    content_size: Count = 256
    motion_size: Count = 32
    features: Count = 2048
    width: Count = 512
    prior_layers: Count = 1
    posterior: Literal["full", "factorised", "shared"] = "full"
    networks: Annotated[str, one_of(NETWORKS)] = "wide"
    pixel_weight: Weight = 1.0
    beta_content: Weight = 1.0
    beta_motion: Weight = 1.0
    # Departures from the papers.
    likelihood: Annotated[str, one_of(LIKELIHOODS)] = "squared"
    narrow: Weight = 0.0  # subtracted from every log-variance, so that the codes start precise


class Posteriors(NamedTuple):
    """The posteriors of a batch, and the codes that were taken from them."""

    q_z: Gaussian  # (B, Dc)
    z: Tensor
    q_w: Gaussian  # (B, T, Dm)
    w: Tensor


class DSVAE(Model):
    """A sequential VAE that relies on the shapes and KL weights of its two codes alone.

    Example:
        >>> model = DSVAE(size=32, window=4, networks="compact", features=32, width=32)
        >>> list(model(torch.rand(2, model.window, 3, 32, 32)))
        ['reconstruction', 'kl_content', 'kl_motion']
    """

    name = "dsvae"
    Settings = DSVAESettings
    presets = PRESETS[name]
    settings: DSVAESettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        s = self.settings
        self.window = self.source_frames = s.window
        self.stride, self.code_sizes = 1, (s.content_size, s.motion_size)

        def both_ways(inputs: int) -> nn.LSTM:
            return nn.LSTM(inputs, s.width, batch_first=True, bidirectional=True)

        self.networks = NETWORKS[s.networks](s.size, s.features, self.code_sizes)
        self.reader = both_ways(s.features)
        self.content_top = nn.Linear(2 * s.width, 2 * s.content_size)
        if s.posterior == "full":
            self.second_reader = both_ways(s.features + s.content_size)
        if s.posterior == "factorised":
            self.hidden = nn.Sequential(nn.Linear(s.features, s.width), nn.LeakyReLU(0.2))
        else:
            self.rnn = nn.RNN(2 * s.width, s.width, batch_first=True)
        self.motion_top = nn.Linear(s.width, 2 * s.motion_size)
        self.motion_prior = LSTMPrior(s.motion_size, s.width, s.prior_layers)

    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        """The terms of the negative ELBO, summed over a video and averaged over the batch."""
        return self.elbo_terms(windows, self.infer(self.features(windows)))

    def elbo_terms(self, windows: Tensor, latent: Posteriors) -> dict[str, Tensor]:
        """The terms of the negative ELBO, in which the motion's prior reads the samples so far::

            reconstruction = −Σ_t log p(x_t | z, w_t)
            kl_content     = KL(q(z | x) ‖ N(0, I))
            kl_motion      = Σ_t KL(q(w_t | x) ‖ p(w_t | w_1 … w_{t−1}))

        Each is a mean over the batch.
        """
        logits = self.logits(latent.z, latent.w)
        terms = {
            "reconstruction": pixel_error(logits, windows, self.settings.likelihood),
            "kl_content": latent.q_z.kl().sum(),
            "kl_motion": latent.q_w.kl(self.motion_prior.predict(latent.w)).sum(),
        }
        return {name: total / len(windows) for name, total in terms.items()}

    def loss_weights(self, progress: float) -> dict[str, float]:
        s = self.settings
        return {
            "reconstruction": s.pixel_weight,
            "kl_content": s.beta_content,
            "kl_motion": s.beta_motion,
        }

    def heavy_networks(self) -> list[nn.Module]:
        return self.networks.heavy()

    def features(self, videos: Tensor) -> Tensor:
        """Each frame's features, ``(B, T, F)``."""
        return apply_to_each(self.networks.encode, videos)

    def infer(self, x: Tensor, sample: bool = True) -> Posteriors:
        """Read the content from all the features, then each motion. Take samples or means."""
        s = self.settings

        def head(top: nn.Module, hidden: Tensor) -> tuple[Gaussian, Tensor]:
            mean, log_variance = top(hidden).chunk(2, -1)
            q = Gaussian(mean, log_variance - s.narrow)
            return q, q.sample() if sample else mean

        read = self.reader(x)[0]
        ends = torch.cat([read[:, -1, : s.width], read[:, 0, s.width :]], 1)
        q_z, z = head(self.content_top, ends)
        if s.posterior == "full":  # the motion is told the content, so it can leave that out
            read = self.second_reader(torch.cat([x, per_chunk(z, x.shape[1])], 2))[0]
        hidden = self.hidden(x) if s.posterior == "factorised" else self.rnn(read)[0]
        return Posteriors(q_z, z, *head(self.motion_top, hidden))

    def logits(self, z: Tensor, w: Tensor) -> Tensor:
        """Decode each frame alone. ``z`` is ``(B, Dc)``, or has a content for each frame."""
        return apply_to_each(self.networks.decode, torch.cat([per_chunk(z, w.shape[1]), w], 2))

    def _encode(self, videos: Tensor, pool: bool) -> Codes:
        # The recurrent layers know one length, so a longer video is read a window at a time.
        x, frames, rows = self.features(videos), videos.shape[1], []
        for span in chunk_indices(frames, min(self.window, frames), self.window, overlap=True):
            q_z, _, q_w, _ = self.infer(x[:, span], sample=False)
            rows.append([*(per_chunk(part, len(span)) for part in q_z), *q_w])
        z, z_log_var, w, w_log_var = (
            join_chunks(torch.stack(windows, 1), frames, overlap=True)
            for windows in zip(*rows, strict=True)
        )
        z, z_log_var = (z[:, 0], z_log_var[:, 0]) if pool else (z, z_log_var)
        return Codes(z, w, frames, None, z_log_var.exp(), w_log_var.exp())

    def _decode(self, codes: Codes) -> Tensor:
        return self.logits(codes.content, codes.motion).sigmoid()

    def _draw_motion(self, codes: Codes, generator: torch.Generator | None) -> Tensor:
        return self.motion_prior.sample(codes.motion)
