"""Stochastic Video Generation with a Learned Prior (Denton and Fergus, 2018). Chapter 11.

It predicts each frame from the one before and a small code. It has no content code: appearance
reaches the decoder through skip connections from one frame, which we keep as ``Codes.context``.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch
from torch import Tensor, nn

from mtclib.checks import Count, Several, Weight, one_of
from mtclib.model import Codes, Model, Settings
from mtclib.models.presets import PRESETS
from mtclib.nn.blocks import apply_to_each, per_chunk
from mtclib.nn.frames import LIKELIHOODS, compact, dcgan, pixel_error
from mtclib.nn.gaussian import Gaussian

State = tuple[Tensor, Tensor] | None


@dataclass(frozen=True)
class SVGLPSettings(Settings):
    """The defaults are the published ones. The command line's reference page describes each."""

    window: Several = 15
    context_frames: Several = 5
    features: Count = 128
    motion_size: Count = 10
    width: Count = 256
    beta: Weight = 1e-4  # against the mean error of a pixel, and not the sum
    motion_from: Literal["prior", "posterior"] = "prior"  # as in MTC-VAE's comparison
    # Departures from the paper.
    networks: Literal["dcgan", "compact"] = "dcgan"
    likelihood: Annotated[str, one_of(LIKELIHOODS)] = "squared"
    feedback: bool = True


class Recurrent(nn.Module):
    """An LSTM between two linear layers."""

    def __init__(self, inputs: int, width: int, outputs: int, layers: int = 1) -> None:
        super().__init__()
        self.embed, self.top = nn.Linear(inputs, width), nn.Linear(width, outputs)
        self.lstm = nn.LSTM(width, width, layers, batch_first=True)

    def forward(self, x: Tensor, state: State = None) -> tuple[Tensor, State]:
        hidden, state = self.lstm(self.embed(x), state)
        return self.top(hidden), state

    def gaussian(self, x: Tensor) -> Gaussian:
        return Gaussian(*self(x)[0].chunk(2, -1))


class SVGLP(Model):
    """A video predictor, used as a swapper: the source's first frame under the driver's codes.

    Its ``content`` is that frame's features. With ``feedback=False`` the predictor reads them at
    every step, in place of the frame before, so the motion code must hold the whole pose.

    Example:
        >>> model = SVGLP(size=32, window=4, networks="compact", width=32)
        >>> list(model(torch.rand(2, model.window, 3, 32, 32)))
        ['reconstruction', 'kl_motion']
    """

    name, needs_context = "svglp", True
    Settings = SVGLPSettings
    presets = PRESETS[name]
    settings: SVGLPSettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        s = self.settings
        self.window, self.stride, self.source_frames = s.window, 1, 1
        self.code_sizes = d, dw = s.features, s.motion_size
        self.networks = (dcgan if s.networks == "dcgan" else compact)(s.size, d, (d, 0), skips=True)
        self.posterior, self.prior = (Recurrent(d, s.width, 2 * dw) for _ in range(2))
        self.predictor = Recurrent(d + dw, s.width, d, layers=2)

    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        """Predict every frame but the first, and fit the prior to the posterior::

            reconstruction = −Σ_t log p(x_t | x_1 … x_{t−1}, w_t)
            kl_motion      = Σ_t KL(q(w_t | x_2 … x_t) ‖ p(w_t | x_1 … x_{t−1}))

        Each is a mean over the batch.
        """
        s, (B, T) = self.settings, windows.shape[:2]
        maps = [m.unflatten(0, (B, T)) for m in self.networks.skips(windows.flatten(0, 1))]
        h = maps[-1]
        q, p = self.posterior.gaussian(h[:, 1:]), self.prior.gaussian(h[:, :-1])
        if s.feedback:  # the skips stay at the last context frame but one
            before, shown = h[:, :-1], torch.arange(T - 1).clamp(max=s.context_frames - 2)
        else:
            shown = torch.randint(T, (1,)).expand(T - 1)
            before = h[:, shown]
        predicted = self.predictor(torch.cat([before, q.sample()], 2))[0].tanh()
        skips = [m[:, shown].flatten(0, 1) for m in maps]
        logits = self.networks.decode(predicted.flatten(0, 1), skips)
        return {
            "reconstruction": pixel_error(logits, windows[:, 1:].flatten(0, 1), s.likelihood) / B,
            "kl_motion": q.kl(p).sum() / B,
        }

    def loss_weights(self, progress: float) -> dict[str, float]:
        s = self.settings
        return {"reconstruction": 1.0, "kl_motion": s.beta * 3 * s.size**2}

    def heavy_networks(self) -> list[nn.Module]:
        return self.networks.heavy()

    def _encode(self, videos: Tensor, pool: bool) -> Codes:
        h = apply_to_each(self.networks.encode, videos)
        if self.settings.motion_from == "posterior":
            q = self.posterior.gaussian(h)
        else:
            q = self.prior.gaussian(torch.cat([h[:, :1], h[:, :-1]], 1))
        content = h[:, 0] if pool else h
        context = videos[:, 0].clone()  # a view would keep the whole clip in memory
        return Codes(content, q.mean, h.shape[1], context, None, q.log_variance.exp())

    def _roll_out(self, codes: Codes, sample: bool) -> tuple[Tensor, Tensor]:
        """Generate frames one by one. With ``sample``, the prior turns noise into the motion."""
        assert codes.context is not None
        skips, contents = self.networks.skips(codes.context), per_chunk(codes.content, codes.frames)
        last, state, prior_state, frames, motions = contents[:, :1], None, None, [], []
        for w, content in zip(codes.motion.split(1, 1), contents.split(1, 1), strict=True):
            if sample:
                output, prior_state = self.prior(last, prior_state)
                mean, log_variance = output.chunk(2, -1)
                w = mean + (log_variance / 2).exp() * w
            before = last if self.settings.feedback else content
            predicted, state = self.predictor(torch.cat([before, w], 2), state)
            frames.append(self.networks.decode(predicted[:, 0].tanh(), skips).sigmoid())
            motions.append(w)
            if sample or self.settings.feedback:
                last = self.networks.encode(frames[-1])[:, None]
        return torch.stack(frames, 1), torch.cat(motions, 1)

    def _decode(self, codes: Codes) -> Tensor:
        return self._roll_out(codes, sample=False)[0]

    def _draw_motion(self, codes: Codes, generator: torch.Generator | None) -> Tensor:
        return self._roll_out(codes, sample=True)[1]
