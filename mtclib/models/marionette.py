"""The marionette: this book's own model. Chapter 16. Shapes use B videos of T frames."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isqrt
from typing import Annotated, Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtclib.checks import Count, Several, Weight, one_of
from mtclib.model import Codes, Model, Settings, Stage
from mtclib.models.presets import PRESETS
from mtclib.nn.blocks import average_of_first
from mtclib.nn.compact import ContentEncoder
from mtclib.nn.cutouts import CutoutDecoder, FramePose, MapDecoder, MapPose, with_backdrop
from mtclib.nn.gaussian import Gaussian
from mtclib.nn.priors import FlowPrior, LSTMPrior

KL_GROWTH = 4.0  # of the motion's KL weight: if it starts high, the posterior collapses
PRIOR_SHARE = 0.1  # of the steps
POSES = {"vector": (FramePose, CutoutDecoder), "map": (MapPose, MapDecoder)}
ERRORS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "gaussian": F.mse_loss,
    "laplace": lambda output, real: F.l1_loss(output, real).square(),
}


@dataclass(frozen=True)
class MarionetteSettings(Settings):
    """The command line's reference page describes each setting."""

    window: Several = 16
    targets: Count = 4
    content_size: Several = 32
    motion_size: Count = 6
    content_price: Weight = 0.001
    motion_price: Weight = 0.08
    cutouts: Several = 12
    width: Count = 64
    colours_only: bool = False
    pose: Annotated[str, one_of(POSES)] = "vector"
    backdrop: bool = False
    likelihood: Annotated[str, one_of(ERRORS)] = "gaussian"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pose == "map" and isqrt(self.motion_size) ** 2 != self.motion_size:
            raise ValueError(
                f"With pose=map, motion_size counts the cells of a square: 256, say, and not "
                f"{self.motion_size}."
            )


class Marionette(Model):
    """Renders each frame from its own pose and another frame's content, as coloured cut-outs.

    Example:
        >>> model = Marionette(size=32, window=4)
        >>> list(model(torch.rand(2, model.window, 3, 32, 32)))
        ['reconstruction', 'kl_content', 'kl_motion', 'content_prior', 'motion_prior']
    """

    name = "marionette"
    Settings = MarionetteSettings
    presets = PRESETS[name]
    settings: MarionetteSettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        s = self.settings
        self.window = self.source_frames = s.window
        self.stride, self.code_sizes = 1, (s.content_size, s.motion_size)
        self.content_encoder = ContentEncoder(1, s.size, s.content_size, s.colours_only)
        encoder, decoder = POSES[s.pose]
        self.motion_encoder = encoder(s.size, s.motion_size)
        self.decoder = decoder(s.size, *self.code_sizes, s.cutouts, s.width)
        self.content_prior = FlowPrior(s.content_size, 2, 64)
        self.motion_prior = LSTMPrior(s.motion_size, 64)

    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        """The terms of both stages at once, for a loop of your own. The trainer uses ``stages``."""
        return self.picture_terms(windows) | self.prior_terms(self.posteriors(windows).detach())

    def picture_terms(self, frames: Tensor) -> dict[str, Tensor]:
        """The first of the frames ``(B, T, 3, H, W)`` gives its content z to the others::

            reconstruction = log mean_t ‖x_t − decoder(z, w_t)‖²

        The logarithm is that of a likelihood whose variance is fitted. Each KL term is to N(0, I).
        """
        q_z, targets = self.content_encoder(frames[:, :1]), frames[:, 1:]
        q_w = self.motion_encoder(targets.flatten(0, 1))
        output = self.decoder(q_z.sample(), q_w.sample().unflatten(0, targets.shape[:2]))
        return {
            "reconstruction": ERRORS[self.settings.likelihood](output, targets).log(),
            "kl_content": q_z.kl().mean(),
            "kl_motion": q_w.kl().mean(),
        }

    def prior_terms(self, posteriors: Tensor) -> dict[str, Tensor]:
        """Fit the priors to the finished codes. Only :meth:`sample` uses them."""
        z, w = Gaussian(*posteriors.chunk(2, -1)).sample().split(self.code_sizes, -1)
        return {
            "content_prior": -self.content_prior(z[:, :1]).mean(),
            "motion_prior": -self.motion_prior(w).mean(),
        }

    def loss_weights(self, progress: float) -> dict[str, float]:
        """A KL weight is the share of the squared error that one nat must save."""
        s = self.settings
        return {
            "reconstruction": 1.0,
            "kl_content": s.content_price,
            "kl_motion": s.motion_price * KL_GROWTH ** (progress - 1),
            "content_prior": 1.0,
            "motion_prior": 1.0,
        }

    def stages(self) -> list[Stage]:
        """First the pictures, from frames scattered over each clip. Then the priors."""
        self.refuse_overrides(Marionette, ["forward"], "Override picture_terms or prior_terms.")
        networks: list[nn.Module] = [self.content_encoder, self.motion_encoder, self.decoder]
        priors = [*self.content_prior.parameters(), *self.motion_prior.parameters()]
        return [
            Stage(
                "pictures",
                [p for network in networks for p in network.parameters()],
                self.picture_terms,
                self.loss_weights,
                1 - PRIOR_SHARE,
                window=1 + self.settings.targets,
                scattered=True,
                networks=networks,
                repeats=True,
            ),
            Stage(
                "priors", priors, self.prior_terms, self.loss_weights, PRIOR_SHARE, self.posteriors
            ),
        ]

    def posteriors(self, videos: Tensor) -> Tensor:
        """Frames ``(..., 3, H, W)`` to the means of both codes, and then their log-variances."""
        frames = videos.flatten(0, -4)
        q_z, q_w = self.content_encoder(frames[:, None]), self.motion_encoder(frames)
        rows = torch.cat([q_z.mean, q_w.mean, q_z.log_variance, q_w.log_variance], 1)
        return rows.unflatten(0, videos.shape[:-3])

    def _encode(self, videos: Tensor, pool: bool) -> Codes:
        z, w, z_log_variance, w_log_variance = self.posteriors(videos).split(2 * self.code_sizes, 2)
        variance = z_log_variance.exp()
        if pool:
            z, variance = average_of_first(z, variance, self.source_frames)
        codes = Codes(z, w, videos.shape[1], None, variance, w_log_variance.exp())
        if not self.settings.backdrop:
            return codes
        shown = slice(0, self.source_frames, 2)
        rebuilt = self._decode(
            replace(codes, content=z if pool else z[:, shown], motion=w[:, shown])
        )
        return replace(codes, context=torch.stack([videos[:, shown], rebuilt], 1))

    def _decode(self, codes: Codes) -> Tensor:
        z, w = codes.content, codes.motion
        if z.ndim == 3:  # a content for each frame: decode the frames as separate videos
            z, w = z.flatten(0, 1), w.flatten(0, 1)[:, None]
        frames = self.decoder(z, w).clamp(0, 1)
        frames = frames.reshape(*codes.motion.shape[:2], *frames.shape[2:])
        return frames if codes.context is None else with_backdrop(frames, *codes.context.unbind(1))

    def _draw_content(self, epsilon: Tensor) -> Tensor:
        return self.content_prior.sample(epsilon[:, None])[:, 0]

    def _draw_motion(self, codes: Codes, generator: torch.Generator | None) -> Tensor:
        return self.motion_prior.sample(codes.motion, generator)
