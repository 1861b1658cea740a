"""The shuffle-conditioned flow (Simon, Frossard and De Vleeschouwer, 2024). Chapters 6 to 9.

Equations (S1) and so on are those of the paper's supplement, which calls the content z "f" and the
motion "lambda". Shapes use B videos of T frames, each with D features.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtclib.checks import (
    Count,
    Positive,
    Several,
    Weight,
    Whole,
    one_of,
)
from mtclib.model import Codes, Model, Settings, Stage
from mtclib.models.presets import PRESETS
from mtclib.nn.autoencoders import AUTOENCODERS, DeepAutoencoder
from mtclib.nn.blocks import inference
from mtclib.nn.chunks import each, repeated
from mtclib.nn.flows import Autoregressive, Carry, Coupling, Flow, Mix, Standardise
from mtclib.nn.gaussian import Gaussian, log_standard_normal, noise
from mtclib.nn.priors import FlowPrior, LSTMPrior, MixturePrior


@dataclass(frozen=True)
class ShuffleFlowSettings(Settings):
    """The defaults are those of section B.3. The reference page on settings describes each one."""

    window: Count = 16  # T
    features: Several = 128  # D, which is also the size of each motion code
    content_size: Several = 128
    feature_noise: Positive = 1.0
    pretraining: Weight = 0.5  # the autoencoder's share of the steps
    alpha: Positive = 10.0
    beta: Weight = 0.5
    shuffle: bool = True
    own_codes: bool = False  # without the shuffle, each frame keeps its code and not the product's
    static: bool = True
    couplings: Whole = 4
    prior_couplings: Whole = 4
    width: Count = 256
    motion_prior: Literal["lstm", "detached", "mixture"] = "lstm"
    # Departures from the paper.
    autoencoder: Annotated[str, one_of(AUTOENCODERS)] = "deep"
    feature_penalty: Weight = 0.0
    static_layers: Whole = 2
    clean_static: bool = False
    last_layer: Literal["conditional", "linear"] | None = "conditional"
    components: Count = 9
    filters: Count = 64  # of the deep autoencoder's first layer; the next three keep in proportion

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pretraining >= 1:
            raise ValueError(f"pretraining is a share below 1, not {self.pretraining}.")
        if self.shuffle and self.own_codes:
            raise ValueError("own_codes takes the shuffle's place, so it needs shuffle=false.")
        if self.filters % 8:
            raise ValueError(f"filters must be a multiple of the 8 groups, not {self.filters}.")
        if self.static and not (self.couplings or self.last_layer == "conditional"):
            raise ValueError("No layer reads the content. Set couplings, or static=false.")


class ShuffleFlow(Model):
    """A frame autoencoder, and a flow from its features to the motion, given the content.

    To change the objective, subclass it and override :meth:`frame_codes`, :meth:`flow_terms` or
    :meth:`loss_weights`.

    Example:
        >>> model = ShuffleFlow(size=32, window=4, autoencoder="compact")
        >>> list(model(torch.rand(2, model.window, 3, 32, 32)))
        ['reconstruction', 'feature_size', 'likelihood', 'kl_content']
    """

    name = "shuffleflow"
    Settings = ShuffleFlowSettings
    presets = PRESETS[name]
    settings: ShuffleFlowSettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        s = self.settings
        self.window = self.source_frames = s.window
        self.stride, self.code_sizes = 1, (s.content_size * s.static, s.features)
        dc, d = self.code_sizes

        self.autoencoder = (
            DeepAutoencoder(s.size, d, s.filters)
            if s.autoencoder == "deep"
            else AUTOENCODERS[s.autoencoder](s.size, d)
        )
        self.static_encoder = nn.Sequential()
        if s.static:
            sizes = [d] + [128] * s.static_layers
            for inputs in sizes[:-1]:
                self.static_encoder.extend([nn.Linear(inputs, 128), nn.SiLU()])
            self.static_encoder.append(nn.Linear(sizes[-1], 2 * dc))
        self.content_prior = FlowPrior(dc, s.prior_couplings * s.static, s.width)

        self.flow = Flow([Standardise(d)])
        self.flow.extend(Coupling(d, dc, s.width) for _ in range(s.couplings))
        if s.last_layer != "conditional":
            self.flow.append(Mix(d))
        if s.last_layer is not None:
            linear = s.last_layer == "linear"
            self.flow.append(Carry(d) if linear else Autoregressive(d, dc, s.width))
        self.motion_prior = (
            MixturePrior(d, s.window, s.components)
            if s.motion_prior == "mixture"
            else LSTMPrior(d, s.width)
        )

    # Training.

    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        """The terms of both stages. No gradient goes from the flow to the autoencoder."""
        return self.autoencoder_terms(windows) | self.flow_terms(self.features(windows).detach())

    def autoencoder_terms(self, windows: Tensor) -> dict[str, Tensor]:
        """Rebuild each frame from its noisy features. Both terms are means over frames."""
        frames = windows.flatten(0, 1)
        x = self.autoencoder.encode(frames)
        logits = self.autoencoder.decode(self.add_noise(x))
        error = F.binary_cross_entropy_with_logits(logits, frames, reduction="sum")
        return {"reconstruction": error / len(x), "feature_size": x.square().sum() / len(x)}

    def flow_terms(self, features: Tensor) -> dict[str, Tensor]:
        """The terms of (S47) for features ``(B, T, D)``, each a mean over videos."""
        s, x = self.settings, self.add_noise(features)
        q_frames = self.posterior(features if s.clean_static else x)
        q = q_frames.product(1)
        z = q.sample()
        if s.shuffle:
            codes = self.frame_codes(q_frames)
        else:
            codes = q_frames.sample() if s.own_codes else z.expand_as(q_frames.mean)
        motion, log_det = self.flow(x, codes)

        detached = s.motion_prior == "detached"
        log_prior = log_standard_normal(motion).sum(1) if detached else self.motion_prior(motion)
        terms = {
            "likelihood": -(log_prior + log_det),
            "kl_content": q.log_density(z)[:, 0] - self.content_prior(z),
        }
        if detached:  # the LSTM learns to sample the motion, and has no say in it
            terms["motion_prior"] = -self.motion_prior(motion.detach())
        return {name: term.mean() for name, term in terms.items()}

    def frame_codes(self, q_frames: Gaussian) -> Tensor:
        """The shuffle: draw a content from each frame, and deal them out in a random order."""
        codes = q_frames.sample()  # (B, T, Dc)
        order = torch.rand(codes.shape[:2]).argsort(1)
        return codes.take_along_dim(order[..., None].to(codes.device), 1)

    def loss_weights(self, progress: float) -> dict[str, float]:
        """The weights of the autoencoder's terms, and of (S47)."""
        s = self.settings
        return {
            "reconstruction": 1.0,
            "feature_size": s.feature_penalty,
            "likelihood": s.alpha,
            "kl_content": s.beta,
            "motion_prior": 1.0,
        }

    def stages(self) -> list[Stage]:
        """First the autoencoder, on single frames. Then the rest, on its cached features."""
        self.refuse_overrides(ShuffleFlow, ["forward"], "Override autoencoder_terms or flow_terms.")
        share, weights = self.settings.pretraining, self.loss_weights
        first = list(self.autoencoder.parameters())
        rest = [p for name, p in self.named_parameters() if not name.startswith("autoencoder.")]
        halves = self.autoencoder.encode, self.autoencoder.decode  # some are plain functions
        networks = [half for half in halves if isinstance(half, nn.Module)]
        return [
            Stage(
                "autoencoder",
                first,
                self.autoencoder_terms,
                weights,
                share,
                window=1,
                networks=networks,
            ),
            Stage("flow", rest, self.flow_terms, weights, 1 - share, self.features, self.start),
        ]

    def start(self, features: Tensor) -> None:
        """Fit the first layer to the features. A flow that was trained before is left alone."""
        mean, deviation = self.flow[0].buffers()
        if not mean.any():
            mean.copy_(features.mean((0, 1)))
            deviation.copy_(self.add_noise(features).std((0, 1)))
            if isinstance(self.motion_prior, MixturePrior):
                codes = self.posterior(features).mean
                self.motion_prior.start(self.flow(features, codes)[0])

    # The parts.

    def features(self, videos: Tensor) -> Tensor:
        """Frames ``(..., 3, H, W)`` to their features ``(..., D)``, without noise."""
        return self.autoencoder.encode(videos.flatten(0, -4)).unflatten(0, videos.shape[:-3])

    def add_noise(self, x: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Give the features a density: without noise they lie on a thin surface."""
        return x + self.settings.feature_noise * noise(x.shape, x, generator)

    def posterior(self, x: Tensor) -> Gaussian:
        """``q(z | x_t)`` for each frame, over ``(B, T, Dc)``."""
        if not self.settings.static:
            return Gaussian(x[..., :0], x[..., :0])
        mean, log_variance = self.static_encoder(self.flow[0](x)[0]).chunk(2, -1)
        return Gaussian(mean, log_variance - 7)  # narrow at first, so that the flow learns to use z

    # Inference.

    def elbo(self, videos: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """A one-sample estimate of the unshuffled ELBO (S4), in nats for each video: ``(B,)``.

        It bounds the log-density of the noisy features, not of the pixels. So it compares only
        models that share an autoencoder.
        """
        self.check_videos(videos)
        with inference(self):
            features = self.features(videos.to(self.device))
            x = self.add_noise(features, generator)
            # A bound's posterior may read only x, so it gets the noise even if training's did not.
            q = self.posterior(x).product(1)
            z = q.sample(generator)
            motion, log_det = self.flow(x, z.expand(-1, x.shape[1], -1))
            kl = q.log_density(z)[:, 0] - self.content_prior(z)
            return (self.motion_prior(motion) + log_det - kl).to(videos.device)

    def _encode(self, videos: Tensor, pool: bool) -> Codes:
        x = self.features(videos)
        q_frames = self.posterior(x)
        q = q_frames.product(1)
        motion, _ = self.flow(x, q.mean.expand_as(q_frames.mean))
        z, log_variance = (part[:, 0] for part in q) if pool else q_frames
        # Given the content, the motion is a function of the features: it has no variance.
        return Codes(z, motion, videos.shape[1], None, log_variance.exp(), torch.zeros_like(motion))

    def _decode(self, codes: Codes) -> Tensor:
        x = self.flow.inverse(codes.motion, repeated(codes.content, codes.frames))
        return each(self.autoencoder.decode, x).sigmoid()

    def _draw_content(self, epsilon: Tensor) -> Tensor:
        return self.content_prior.sample(epsilon[:, None])[:, 0]

    def _draw_motion(self, codes: Codes, generator: torch.Generator | None) -> Tensor:
        return self.motion_prior.sample(codes.motion, generator)
