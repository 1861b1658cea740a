"""MTC-VAE (Hernández Albarracín and Ramírez Rivera, 2022). Chapters 3 to 5 of the book.

A training window is O consecutive chunks x_1 … x_O of c frames, and a batch has B windows. The
content code z has Dc units, and a chunk's motion code w_k has Dm. Equation numbers are the paper's.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtclib.checks import Count, Weight
from mtclib.model import Codes, Model, Stage
from mtclib.model import Settings as BaseSettings
from mtclib.models.presets import PRESETS
from mtclib.nn.blocks import (
    apply_to_each,
    average_of_first,
    chunk_indices,
    fixed_statistics,
    join_chunks,
)
from mtclib.nn.compact import ContentEncoder, PaintDecoder, PoseEncoder
from mtclib.nn.conv3d import Decoder3d, Encoder3d
from mtclib.nn.gaussian import Gaussian
from mtclib.nn.optical_flow import jitter, lucas_kanade


class MTCVAE(Model):
    """The Motion-Transfer Chunk VAE: one content for a video, and one motion for each chunk.

    One encoder reads the content from a chunk's pixels, another reads the motion from its optical
    flow, and the decoder renders a chunk from both codes. Training minimises (7)::

        reconstruction + λ · blind + β · (kl_content + kl_motion)

    To add a term, override :meth:`extra_terms` and extend :meth:`loss_weights` in a subclass. Train
    it with ``mtclib.train(Mine, …)``, and open the run with ``mtclib.load(folder, cls=Mine)``.

    Example:
        >>> model = MTCVAE(size=32, chunk=3, order=2)
        >>> list(model(torch.rand(2, model.window, 3, 32, 32)))
        ['reconstruction', 'blind', 'kl_content', 'kl_motion']
    """

    name = "mtcvae"
    presets = PRESETS[name]

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        s = self.settings
        self.content_encoder, self.motion_encoder, self.decoder = _networks(s)
        self.code_sizes = s.content_size, s.motion_size
        self.stride, self.source_frames = s.chunk, s.chunk * s.content_chunks
        self.window = s.chunk * s.order + (s.chunk == 1)  # optical flow needs a second frame
        self.least_batch = 2 if s.has_blind_term else 1

    # The loss.

    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        """Cut windows ``(B, window, 3, H, W)`` into chunks, and return their :meth:`terms`.

        With ``cache_flow``, the trainer reaches :meth:`terms` through ``_cached_terms`` instead.
        """
        if len(windows) < self.least_batch or windows.shape[1] != self.window:
            raise ValueError(
                f"The loss needs at least {self.least_batch} windows of {self.window} frames, "
                f"not {len(windows)} of {windows.shape[1]}."
            )
        chunks, flow = (part[:, : self.settings.order] for part in self.cut(windows))
        return self.terms(chunks, flow)

    def terms(self, chunks: Tensor, flow: Tensor) -> dict[str, Tensor]:
        """The loss terms of chunks ``(B, O, c, 3, H, W)`` and their optical flow, in nats a video.

        Two are :meth:`reconstruction` and :meth:`blind_reenactment`. The others are (5) and (4)::

                kl_content = Σ_j KL(q(z | x_j) ‖ N(0, I))
                kl_motion  = Σ_k KL(q(w_k | x_k) ‖ N(0, I))

        Each term is a scalar: a sum over a video's chunks, and a mean over the batch.
        """
        q_z, q_w = self.posteriors(chunks, self._augmented(flow))
        z, w = q_z.sample(), q_w.sample()  # (B, O, Dc) and (B, O, Dm)
        own, swapped = self.decode_pairs(z, w)
        targets = self.decoder.arrange(chunks)  # the same pixels, in the order of the logits
        totals = {
            "reconstruction": self.reconstruction(own, targets),
            "blind": z.new_zeros(()) if swapped is None else self.blind_reenactment(swapped),
            "kl_content": q_z.kl().sum(),
            "kl_motion": q_w.kl().sum(),
        }
        means = {name: total / len(chunks) for name, total in totals.items()}
        return means | self.extra_terms(q_z, q_w, z, w)

    def extra_terms(self, q_z: Gaussian, q_w: Gaussian, z: Tensor, w: Tensor) -> dict[str, Tensor]:
        """A subclass's terms of this step's posteriors and samples, each a mean over the batch."""
        return {}

    def posteriors(self, chunks: Tensor, flow: Tensor) -> tuple[Gaussian, Gaussian]:
        """Each chunk's ``q(z | x_k)`` and ``q(w_k | x_k)``, over ``(B, O, Dc or Dm)``."""

        def encode(encoder: nn.Module, x: Tensor) -> Gaussian:
            return Gaussian(*(part.unflatten(0, x.shape[:2]) for part in encoder(x.flatten(0, 1))))

        return encode(self.content_encoder, chunks), encode(self.motion_encoder, flow)

    def decode_pairs(self, z: Tensor, w: Tensor) -> tuple[Tensor, Tensor | None]:
        """Decode each of a video's motions with each of its own contents, and of another video's.

        Returns the logits of both, ``(B, O contents, O motions, pixels…)``. The other video is the
        one before it in the batch. Without the Blind Reenactment Loss, its logits are ``None``.
        """
        if self.settings.is_ablation:
            return self._ablated_pairs(z, w)
        logits = self.decoder(torch.cat([z, z.roll(1, 0)], 1), w)  # (B, 2 O, O, pixels…)
        own, swapped = logits.split(z.shape[1], 1)
        return own, swapped

    def reconstruction(self, logits: Tensor, chunks: Tensor) -> Tensor:
        """Minus the extended likelihood (3): every chunk's content must serve for every chunk::

            reconstruction = −Σ_j Σ_k log p(x_k | w_k, z_j)

        ``logits[b, j, k]`` are those of the Bernoulli pixels of ``p(· | w_k, z_j)``, and
        ``chunks[b, k]`` is x_k with its pixels in their order. Returns the sum over the batch.
        """
        targets = chunks[:, None].expand_as(logits)
        return F.binary_cross_entropy_with_logits(logits, targets, reduction="sum")

    def blind_reenactment(self, logits: Tensor) -> Tensor:
        """The Blind Reenactment Loss (6): a swap must look alike from any chunk of its source.

        It needs no target. ``a_jl = logits[b, j, l]`` joins content z_j of one video, the source,
        with motion w_l of another, the driver. With the sigmoid σ, the symmetrised divergence
        ``SKL(p, q) = ½ KL(p ‖ q) + ½ KL(q ‖ p)`` of Bernoulli pixels has a closed form::

            blind = Σ_l Σ_i Σ_j SKL(p(· | w_l, z_i), p(· | w_l, z_j))
                  = Σ_l Σ_i Σ_j ½ (σ(a_il) − σ(a_jl)) · (a_il − a_jl)
                  = O Σ_l Σ_j σ(a_jl) · (a_jl − mean_i a_il)

        Returns the sum over the pixels and the batch.
        """
        O, centred = logits.shape[1], logits - logits.mean(1, keepdim=True)
        return O * (logits.sigmoid() * centred).sum()

    def loss_weights(self, progress: float) -> dict[str, float]:
        """The weights of (7). The ``small`` preset mostly gives the motion a β of its own."""
        s = self.settings
        return {
            "reconstruction": 1.0,
            "blind": s.blind_weight,
            "kl_content": s.beta,
            "kl_motion": s.beta if s.beta_motion is None else s.beta_motion,
        }

    # From videos to codes, and back.

    def cut(self, videos: Tensor) -> tuple[Tensor, Tensor]:
        """Videos to K chunks ``(B, K, c, 3, H, W)`` and optical flow ``(B, K, c - 1, 2, h, w)``.

        A chunk of one frame gets one field: the flow to the next frame, or into the last one.
        """
        frames, c = videos.shape[1], self.settings.chunk
        chunks = videos[:, chunk_indices(frames, c, c, self.settings.overlap_tail)]
        moving = chunks if c > 1 else videos[:, chunk_indices(frames, 2, 1, overlap=True)]
        return chunks, apply_to_each(self.optical_flow, moving.mean(3))

    def optical_flow(self, grey: Tensor) -> Tensor:
        """The fields ``(N, T - 1, 2, h, w)`` between neighbours in grey frames ``(N, T, H, W)``."""
        options = {}
        if self.settings.networks == "compact":  # one step, at half the resolution
            grey, options = F.avg_pool2d(grey, 2), {"window": 3, "levels": 1, "warps": 1}
        first, second = (part.flatten(0, 1)[:, None] for part in (grey[:, :-1], grey[:, 1:]))
        return lucas_kanade(first, second, **options).unflatten(0, (len(grey), -1))

    def chunk_starts(self, frames: int) -> Tensor:
        return chunk_indices(frames, self.stride, self.stride, self.settings.overlap_tail)[:, 0]

    def _encode(self, videos: Tensor, pool: bool) -> Codes:
        q_z, q_w = self.posteriors(*self.cut(videos))
        z, variance = q_z.mean, q_z.log_variance.exp()
        if pool:
            z, variance = average_of_first(z, variance, self.settings.content_chunks)
        return Codes(z, q_w.mean, videos.shape[1], None, variance, q_w.log_variance.exp())

    def _decode(self, codes: Codes) -> Tensor:
        z, w = codes.content, codes.motion
        if z.ndim == 3:  # a content for each chunk: decode the chunks as separate videos
            z, w = z.flatten(0, 1), w.flatten(0, 1)[:, None]
        chunks = self.decoder.pictures(self.decoder(z[:, None], w).sigmoid())
        chunks = chunks.reshape(*codes.motion.shape[:2], *chunks.shape[-4:])
        return join_chunks(chunks, codes.frames, self.settings.overlap_tail)

    # The settings, and what they add to the paper's training.

    @dataclass(frozen=True)
    class Settings(BaseSettings):
        """The defaults are the paper's. A subclass adds its own in a nested class like this one."""

        PER_PIXEL = ("beta_motion",)

        chunk: Count = 5  # c
        order: Count = 2  # O
        blind_weight: Weight = 1.0  # λ
        beta: Weight = 1.0
        content_size: Count = 14  # Dc
        motion_size: Count = 7  # Dm
        contents: Count | None = None  # decode only this many of the O contents (Appendix C)
        cache_flow: bool = False  # compute each clip's optical flow only once
        # Departures from the paper.
        beta_motion: Weight | None = None  # the motion's own β
        networks: Literal["conv3d", "compact"] = "conv3d"  # the paper's, or quicker 2D ones
        maps: Count = 24  # grey maps that the compact decoder colours and adds
        colours_only: bool = False  # the compact content encoder sees no shapes
        flow_jitter: Weight = 0.0  # how much training distorts the optical flow
        content_chunks: Count = 1  # leading chunks of a source whose contents are averaged
        overlap_tail: bool = False  # a short last chunk starts earlier, and is not padded
        average_content: bool = False  # reconstruct from the mean content, in place of each
        warm_up: Weight = 0.0  # the share of the steps in which β rises from 0
        filters: Count = 32  # of the 3D encoders' first layer; the others keep in proportion

        def __post_init__(self) -> None:
            super().__post_init__()
            if self.contents and self.contents > self.order:
                raise ValueError(f"contents must be at most order={self.order}: {self.contents}.")
            if self.warm_up >= 1:
                raise ValueError(f"warm_up is a share below 1, not {self.warm_up}.")
            if self.colours_only and self.networks != "compact":
                raise ValueError("colours_only needs networks='compact'.")
            if self.networks == "compact" and self.chunk > 1 and self.motion_size % 2:
                raise ValueError(
                    "Compact networks split the motion into a pose and its slope, so motion_size "
                    f"must be even, not {self.motion_size}."
                )

        @property
        def has_blind_term(self) -> bool:
            """Whether the Blind Reenactment Loss has a weight, and two contents to compare."""
            return self.blind_weight > 0 and (self.contents or self.order) > 1

        @property
        def is_ablation(self) -> bool:
            """Whether training decodes other pairs of codes than the paper's full model."""
            return bool(self.contents or self.average_content or not self.has_blind_term)

    settings: Settings

    def heavy_networks(self) -> list[nn.Module]:
        return list(self.children())

    def stages(self) -> list[Stage]:
        """One stage that trains everything, or two with ``warm_up``.

        In the warm-up, β rises from 0, so that the decoder learns to read the motion before the KL
        term can collapse its posterior. After it, batch normalisation keeps its statistics: those
        of a few videos would make each output depend on its neighbours in the batch.
        """
        s, (stage,) = self.settings, super().stages()
        if s.cache_flow:
            cure = "Override terms, or turn cache_flow off."
            self.refuse_overrides(MTCVAE, ["forward", "cut"], cure)
            stage = replace(stage, prepare=self._with_flow, terms=self._cached_terms)
        if not s.warm_up:
            return [stage]

        def rising(progress: float) -> dict[str, float]:
            weights = self.loss_weights(0.0)  # a subclass's own schedule starts after the warm-up
            return weights | {kl: progress * weights[kl] for kl in ("kl_content", "kl_motion")}

        def frozen(batch: Tensor) -> dict[str, Tensor]:
            with fixed_statistics(self):
                return stage.terms(batch)

        return [
            replace(stage, name="warm-up", weights=rising, share=s.warm_up),
            replace(stage, terms=frozen, share=1 - s.warm_up),
        ]

    def _with_flow(self, video: Tensor) -> Tensor:
        """One row to cache for each frame: its pixels, and its optical flow to the next frame."""
        flow = self.optical_flow(torch.cat([video, video[:1]]).mean(1)[None])[0]
        return torch.cat([video.flatten(1), flow.flatten(1)], 1)

    def _cached_terms(self, windows: Tensor) -> dict[str, Tensor]:
        """What :meth:`forward` returns, from windows of the rows of :meth:`_with_flow`."""
        s = self.settings
        rows = windows[:, : s.order * s.chunk].unflatten(1, (s.order, s.chunk))
        frames, flow = rows.tensor_split([3 * s.size**2], -1)
        side = s.size // 2 if s.networks == "compact" else s.size
        flow = flow[:, :, : max(s.chunk - 1, 1)].unflatten(-1, (2, side, side))
        return self.terms(frames.unflatten(-1, (3, s.size, s.size)), flow)

    def _augmented(self, flow: Tensor) -> Tensor:
        """The optical flow as it is, unless ``flow_jitter`` distorts it in training."""
        strength = self.settings.flow_jitter if self.training else 0
        return jitter(flow.flatten(0, 1), strength).view(flow.shape) if strength else flow

    def _ablated_pairs(self, z: Tensor, w: Tensor) -> tuple[Tensor, Tensor | None]:
        """:meth:`decode_pairs` with fewer contents, with their mean, or with no swap."""
        s, swapped = self.settings, None
        if s.contents:
            keep = torch.rand(z.shape[:2]).argsort(1)[:, : s.contents, None]
            z = z.take_along_dim(keep.to(z.device), 1)
        own_z = z.mean(1, keepdim=True) if s.average_content else z
        if s.has_blind_term:
            logits = self.decoder(torch.cat([own_z, z.roll(1, 0)], 1), w)
            own, swapped = logits.split([own_z.shape[1], z.shape[1]], 1)
        else:
            own = self.decoder(own_z, w)
        return own.expand(-1, z.shape[1], *own.shape[2:]), swapped  # a mean counts for each content


def _networks(s: MTCVAE.Settings) -> tuple[nn.Module, nn.Module, Decoder3d | PaintDecoder]:
    """The content encoder, the motion encoder and the decoder."""
    fields = max(s.chunk - 1, 1)  # of optical flow, in a chunk
    if s.networks == "conv3d":
        return (
            Encoder3d(s.chunk, 3, s.size, s.content_size, s.filters),
            Encoder3d(fields, 2, s.size, s.motion_size, s.filters),
            Decoder3d(s.chunk, s.size, s.content_size, s.motion_size, s.filters),
        )
    return (
        ContentEncoder(s.chunk, s.size, s.content_size, s.colours_only),
        PoseEncoder(fields, s.size // 2, s.motion_size),
        PaintDecoder(s.chunk, s.size, s.content_size, s.motion_size, s.maps),
    )
