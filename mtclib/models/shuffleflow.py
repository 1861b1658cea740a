"""The shuffle-conditioned flow (Simon, Frossard and De Vleeschouwer, 2024). Chapters 6 to 9.

A batch has B videos of T frames. Frame t has D features x_t and a motion code w_t of D units, and
the content code z has Dc. (S47) is equation 47 of the paper's supplement, where z is f and w is λ.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtclib.checks import Count, Positive, Several, Weight, Whole, one_of
from mtclib.model import Codes, Model, Stage
from mtclib.model import Settings as BaseSettings
from mtclib.models.presets import PRESETS
from mtclib.nn.autoencoders import AUTOENCODERS, DeepAutoencoder
from mtclib.nn.blocks import apply_to_each, inference, per_chunk
from mtclib.nn.flows import Autoregressive, Carry, Coupling, Flow, Mix, Standardise
from mtclib.nn.gaussian import Gaussian, log_standard_normal, noise
from mtclib.nn.priors import FlowPrior, LSTMPrior, MixturePrior


class ShuffleFlow(Model):
    """A frame autoencoder, and a normalising flow ``w = F(x; z)`` from its features to the motion.

    Training has two stages. The first trains the autoencoder on :meth:`autoencoder_terms`. The
    second leaves it fixed, and trains all the rest on :meth:`flow_terms`, to minimise (S47)::

        α · likelihood + β · kl_content

    To add a term, override :meth:`extra_terms`, or extend :meth:`autoencoder_terms` for the first
    stage, and extend :meth:`loss_weights` in a subclass.

    Example:
        >>> model = ShuffleFlow(size=32, window=4, autoencoder="compact")
        >>> list(model(torch.rand(2, model.window, 3, 32, 32)))
        ['reconstruction', 'feature_size', 'likelihood', 'kl_content']
    """

    name = "shuffleflow"
    presets = PRESETS[name]

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        s = self.settings
        self.window = self.source_frames = s.window
        dc, d = s.content_size if s.static else 0, s.features
        self.stride, self.code_sizes = 1, (dc, d)
        self.autoencoder = (
            DeepAutoencoder(s.size, d, s.filters)
            if s.autoencoder == "deep"
            else AUTOENCODERS[s.autoencoder](s.size, d)
        )
        self.static_encoder = _content_encoder(s)  # q(z | x_t); "static" is the paper's word
        self.content_prior = FlowPrior(dc, s.prior_couplings * s.static, s.width)  # log p(z)
        self.flow = _flow(s, dc)  # F
        self.motion_prior = (  # log p(w)
            MixturePrior(d, s.window, s.components)
            if s.motion_prior == "mixture"
            else LSTMPrior(d, s.width)
        )

    # The loss.

    def autoencoder_terms(self, windows: Tensor) -> dict[str, Tensor]:
        """The first stage's terms for frames ``(B, T, 3, H, W)``, each a mean over frames::

            reconstruction = −log p(frame | x_t + noise), with Bernoulli pixels
            feature_size   = ‖x_t‖²

        ``feature_size`` keeps the features from outgrowing the noise. Its weight is 0 in the paper.
        """
        frames = windows.flatten(0, 1)
        x = self.autoencoder.encode(frames)
        logits = self.autoencoder.decode(self.add_noise(x))
        error = F.binary_cross_entropy_with_logits(logits, frames, reduction="sum")
        return {"reconstruction": error / len(x), "feature_size": x.square().sum() / len(x)}

    def flow_terms(self, features: Tensor) -> dict[str, Tensor]:
        """The second stage's terms for features ``(B, T, D)``, in nats a video::

            likelihood = −log p(x | z̃) = −log p(w) − log |det ∂w/∂x|,  where w = F(x; z̃)
            kl_content = KL(q(z | x) ‖ p(z)) ≈ log q(z | x) − log p(z),  at one sample z

        x is the features with noise, and z̃ the shuffled contents of :meth:`frame_codes`. A video's
        posterior ``q(z | x)`` is the normalised product of its frames' ``q(z | x_t)``. Its
        sample z serves only the KL term, since the flow sees z̃; so this loss is not a bound.

        With ``motion_prior="detached"``, which ``small`` sets for most data, p(w) here is N(0, I).
        A third term, ``motion_prior``, then fits the learned prior to w, and leaves the flow alone.
        """
        x, q_frames = self._noisy_posterior(features)
        q = q_frames.product(1)
        z = q.sample()  # (B, 1, Dc)
        codes = self.frame_codes(q_frames) if self.settings.shuffle else self._ordered(q_frames, z)
        w, log_det = self.flow(x, codes)  # (B, T, D) and (B,)
        log_likelihood = self._log_motion_prior(w) + log_det
        kl = q.log_density(z)[:, 0] - self.content_prior(z)
        means = {"likelihood": -log_likelihood.mean(), "kl_content": kl.mean()}
        return means | self._detached(w) | self.extra_terms(q_frames, w)

    def extra_terms(self, q_frames: Gaussian, w: Tensor) -> dict[str, Tensor]:
        """A subclass's terms of this step's ``q(z | x_t)`` and motions, each a mean over videos."""
        return {}

    def frame_codes(self, q_frames: Gaussian) -> Tensor:
        """The shuffle: ``z̃_t = z_π(t)``, where ``z_t ~ q(z | x_t)`` and π is a random permutation.

        Each frame gets the content of a random frame of its video, so only what all the frames
        share is of use to the flow. Takes and returns ``(B, T, Dc)``.
        """
        codes = q_frames.sample()
        order = torch.rand(codes.shape[:2]).argsort(1)
        return codes.take_along_dim(order[..., None].to(codes.device), 1)

    def loss_weights(self, progress: float) -> dict[str, float]:
        """The weight of each term of both stages: α for the likelihood, and β for the KL term."""
        s = self.settings
        return {
            "reconstruction": 1.0,
            "feature_size": s.feature_penalty,
            "likelihood": s.alpha,
            "kl_content": s.beta,
            "motion_prior": 1.0,  # a term only with motion_prior="detached"
        }

    def stages(self) -> list[Stage]:
        """First the autoencoder, on single frames. Then the rest, on its cached features."""
        self.refuse_overrides(ShuffleFlow, ["forward"], "Override autoencoder_terms or flow_terms.")
        halves = self.autoencoder.encode, self.autoencoder.decode  # some are plain functions
        first = Stage(
            "autoencoder",
            list(self.autoencoder.parameters()),
            self.autoencoder_terms,
            self.loss_weights,
            share=self.settings.pretraining,
            window=1,
            networks=[half for half in halves if isinstance(half, nn.Module)],
        )
        second = Stage(
            "flow",
            [p for name, p in self.named_parameters() if not name.startswith("autoencoder.")],
            self.flow_terms,
            self.loss_weights,
            share=1 - first.share,
            prepare=self.features,
            start=self._initialise_from,
        )
        return [first, second]

    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        """The terms of both stages at once, for a loop of your own. The trainer uses ``stages``."""
        return self.autoencoder_terms(windows) | self.flow_terms(self.features(windows).detach())

    # From videos to codes, and back.

    def features(self, videos: Tensor) -> Tensor:
        """Frames ``(..., 3, H, W)`` to the autoencoder's features ``(..., D)``, without noise."""
        return self.autoencoder.encode(videos.flatten(0, -4)).unflatten(0, videos.shape[:-3])

    def add_noise(self, x: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Give the features a density: without Gaussian noise they lie on a thin surface."""
        return x + self.settings.feature_noise * noise(x.shape, x, generator)

    def posterior(self, x: Tensor) -> Gaussian:
        """Each frame's ``q(z | x_t)`` over ``(B, T, Dc)``, from features ``(B, T, D)``."""
        if not self.settings.static:
            return Gaussian(x[..., :0], x[..., :0])
        standardised, _ = self.flow[0](x)
        mean, log_variance = self.static_encoder(standardised).chunk(2, -1)
        return Gaussian(mean, log_variance - 7)  # narrow at first, so that the flow learns to use z

    def elbo(self, videos: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """A one-sample estimate of the unshuffled ELBO (S4), in nats for each video, ``(B,)``::

            log p(x) ≥ E log p(x | z) − KL(q(z | x) ‖ p(z))

        x is the noisy features, so the bound compares only models that share an autoencoder.
        """
        self.check_videos(videos)
        with inference(self):
            x = self.add_noise(self.features(videos.to(self.device)), generator)
            # A bound's posterior may read only x, so it gets the noise even if training's did not.
            q = self.posterior(x).product(1)
            z = q.sample(generator)
            w, log_det = self.flow(x, z.expand(-1, x.shape[1], -1))
            kl = q.log_density(z)[:, 0] - self.content_prior(z)
            return (self.motion_prior(w) + log_det - kl).to(videos.device)

    def _encode(self, videos: Tensor, pool: bool) -> Codes:
        x = self.features(videos)
        q_frames = self.posterior(x)
        q = q_frames.product(1)
        w, _ = self.flow(x, q.mean.expand_as(q_frames.mean))
        z, log_variance = (part[:, 0] for part in q) if pool else q_frames
        # Given the content, the motion is a function of the features: it has no variance.
        return Codes(z, w, videos.shape[1], None, log_variance.exp(), torch.zeros_like(w))

    def _decode(self, codes: Codes) -> Tensor:
        x = self.flow.inverse(codes.motion, per_chunk(codes.content, codes.frames))
        return apply_to_each(self.autoencoder.decode, x).sigmoid()

    def _draw_content(self, epsilon: Tensor) -> Tensor:
        return self.content_prior.sample(epsilon[:, None])[:, 0]

    def _draw_motion(self, codes: Codes, generator: torch.Generator | None) -> Tensor:
        return self.motion_prior.sample(codes.motion, generator)

    # The settings, and what they add to the paper's training.

    @dataclass(frozen=True)
    class Settings(BaseSettings):
        """The defaults are the paper's. A subclass adds its own in a nested class like this one."""

        window: Count = 16  # T
        features: Several = 128  # D
        content_size: Several = 128  # Dc
        feature_noise: Positive = 1.0  # its standard deviation
        pretraining: Weight = 0.5  # the autoencoder's share of the steps
        alpha: Positive = 10.0
        beta: Weight = 0.5
        shuffle: bool = True  # without it, every frame gets the video's content
        own_codes: bool = False  # without the shuffle, each frame keeps its own content instead
        static: bool = True  # whether there is a content code at all
        couplings: Whole = 4  # layers of F
        prior_couplings: Whole = 4  # layers of p(z)
        width: Count = 256  # hidden units of each layer, and of the LSTM
        motion_prior: Literal["lstm", "detached", "mixture"] = "lstm"
        # Departures from the paper.
        autoencoder: Annotated[str, one_of(AUTOENCODERS)] = "deep"
        feature_penalty: Weight = 0.0  # the weight of feature_size
        static_layers: Whole = 2  # hidden layers of the content encoder
        clean_static: bool = False  # the content encoder trains on features without noise
        last_layer: Literal["conditional", "linear"] | None = "conditional"  # F's autoregression
        components: Count = 9  # of the mixture prior
        filters: Count = 64  # of the deep autoencoder's first layer; the others keep in proportion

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

    settings: Settings

    def _noisy_posterior(self, features: Tensor) -> tuple[Tensor, Gaussian]:
        """The features with noise, and each frame's ``q(z | x_t)``."""
        x = self.add_noise(features)
        return x, self.posterior(features if self.settings.clean_static else x)

    def _ordered(self, q_frames: Gaussian, z: Tensor) -> Tensor:
        """The content that each frame gets without the shuffle: its own, or the video's z."""
        return q_frames.sample() if self.settings.own_codes else z.expand_as(q_frames.mean)

    def _log_motion_prior(self, w: Tensor) -> Tensor:
        """``log p(w)``. If the learned prior is ``detached``, the flow trains against N(0, I)."""
        detached = self.settings.motion_prior == "detached"
        return log_standard_normal(w).sum(1) if detached else self.motion_prior(w)

    def _detached(self, w: Tensor) -> dict[str, Tensor]:
        """The term that fits a ``detached`` prior to the motion, which it then serves to sample."""
        detached = self.settings.motion_prior == "detached"
        return {"motion_prior": -self.motion_prior(w.detach()).mean()} if detached else {}

    def _initialise_from(self, features: Tensor) -> None:
        """Fit the flow's first layer to the features, unless the flow was trained before."""
        mean, deviation = self.flow[0].buffers()
        if not mean.any():
            mean.copy_(features.mean((0, 1)))
            deviation.copy_(self.add_noise(features).std((0, 1)))
            if isinstance(self.motion_prior, MixturePrior):
                codes = self.posterior(features).mean
                self.motion_prior.start(self.flow(features, codes)[0])


def _content_encoder(s: ShuffleFlow.Settings) -> nn.Sequential:
    """From a frame's features to the mean and log-variance of its content."""
    layers, sizes = nn.Sequential(), [s.features] + [128] * s.static_layers
    if s.static:
        for inputs in sizes[:-1]:
            layers.extend([nn.Linear(inputs, 128), nn.SiLU()])
        layers.append(nn.Linear(sizes[-1], 2 * s.content_size))
    return layers


def _flow(s: ShuffleFlow.Settings, dc: int) -> Flow:
    """F: standardise the features, couple them within each frame, then predict across frames."""
    d, flow = s.features, Flow([Standardise(s.features)])
    flow.extend(Coupling(d, dc, s.width) for _ in range(s.couplings))
    if s.last_layer == "conditional":
        flow.append(Autoregressive(d, dc, s.width))
    else:
        flow.extend([Mix(d), Carry(d)] if s.last_layer == "linear" else [Mix(d)])
    return flow
