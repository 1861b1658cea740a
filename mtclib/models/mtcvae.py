"""MTC-VAE (Hernández Albarracín and Ramírez Rivera, 2022). Chapters 3 to 5.

Equation numbers are the paper's. Shapes use B videos, O chunks of c frames, and J contents.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtclib.checks import (
    Count,
    Weight,
)
from mtclib.model import Codes, Model, Settings, Stage
from mtclib.models.presets import PRESETS
from mtclib.nn.blocks import fixed_statistics
from mtclib.nn.chunks import each, join, pooled, spans
from mtclib.nn.compact import ContentEncoder, PaintDecoder, PoseEncoder
from mtclib.nn.conv3d import Decoder3d, Encoder3d
from mtclib.nn.gaussian import Gaussian
from mtclib.nn.optical_flow import jitter, lucas_kanade


@dataclass(frozen=True)
class MTCVAESettings(Settings):
    """The defaults are the paper's. The reference page on settings describes each one."""

    PER_PIXEL = ("beta_motion",)

    chunk: Count = 5  # c
    order: Count = 2  # O
    blind_weight: Weight = 1.0  # lambda
    beta: Weight = 1.0
    content_size: Count = 14
    motion_size: Count = 7
    contents: Count | None = None  # decode only this many of the O contents (Appendix C)
    cache_flow: bool = False
    # Departures from the paper.
    beta_motion: Weight | None = None
    networks: Literal["conv3d", "compact"] = "conv3d"
    maps: Count = 24
    colours_only: bool = False
    flow_jitter: Weight = 0.0
    content_chunks: Count = 1
    overlap_tail: bool = False
    average_content: bool = False  # the alternative to (3) that the paper argues against
    warm_up: Weight = 0.0  # the share of the steps in which β rises from 0; see stages
    filters: Count = 32  # of the 3D encoders' first layer; every other layer keeps in proportion

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.contents and self.contents > self.order:
            raise ValueError(f"contents must be at most order={self.order}, not {self.contents}.")
        if self.warm_up >= 1:
            raise ValueError(f"warm_up is a share below 1, not {self.warm_up}.")
        if self.colours_only and self.networks != "compact":
            raise ValueError("colours_only needs networks='compact'.")
        if self.networks == "compact" and self.chunk > 1 and self.motion_size % 2:
            raise ValueError(
                f"Compact networks split the motion into a pose and its slope, so motion_size must "
                f"be even, not {self.motion_size}."
            )


class MTCVAE(Model):
    """The Motion-Transfer Chunk VAE: one content for a video, and one motion for each chunk.

    To change the objective, subclass it and override :meth:`reconstruction`,
    :meth:`blind_reenactment` or :meth:`loss_weights`.

    Example:
        >>> model = MTCVAE(size=32, chunk=3, order=2)
        >>> list(model(torch.rand(2, model.window, 3, 32, 32)))
        ['reconstruction', 'blind', 'kl_content', 'kl_motion']
    """

    name = "mtcvae"
    Settings = MTCVAESettings
    presets = PRESETS[name]
    settings: MTCVAESettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        s = self.settings
        c, fields, size = s.chunk, max(s.chunk - 1, 1), s.size
        self.stride, self.source_frames = c, c * s.content_chunks
        self.window = c * s.order + (c == 1)  # at c = 1, the flow looks at the next frame
        self.code_sizes = dz, dw = s.content_size, s.motion_size
        self.blind = s.blind_weight > 0 and (s.contents or s.order) > 1
        self.least_batch = 2 if self.blind else 1

        self.content_encoder: ContentEncoder | Encoder3d
        self.motion_encoder: PoseEncoder | Encoder3d
        self.decoder: PaintDecoder | Decoder3d
        if s.networks == "compact":
            self.content_encoder = ContentEncoder(c, size, dz, s.colours_only)
            self.motion_encoder = PoseEncoder(fields, size // 2, dw)
            self.decoder = PaintDecoder(c, size, dz, dw, s.maps)
        else:
            self.content_encoder = Encoder3d(c, 3, size, dz, s.filters)
            self.motion_encoder = Encoder3d(fields, 2, size, dw, s.filters)
            self.decoder = Decoder3d(c, size, dz, dw, s.filters)

    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        """The four terms of (7), negated: summed over pixels and chunks, averaged over videos."""
        s = self.settings
        if len(windows) < self.least_batch or windows.shape[1] != self.window:
            raise ValueError(
                f"The loss needs at least {self.least_batch} windows of {self.window} frames, "
                f"not {len(windows)} of {windows.shape[1]}."
            )
        return self.terms(*(part[:, : s.order] for part in self.cut(windows)))

    def terms(self, chunks: Tensor, flow: Tensor) -> dict[str, Tensor]:
        """The same, from the O chunks of each video and their flow."""
        s = self.settings
        if self.training and s.flow_jitter:
            flow = jitter(flow.flatten(0, 1), s.flow_jitter).view(flow.shape)
        q_z, q_w = self.posteriors(chunks, flow)
        z, w = q_z.sample(), q_w.sample()  # one draw for each chunk, used by every term
        if s.contents:
            keep = torch.rand(z.shape[:2]).argsort(1)[:, : s.contents, None]
            z = z.take_along_dim(keep.to(z.device), 1)

        mine = z.mean(1, keepdim=True) if s.average_content else z
        if self.blind:  # each video also drives the contents of the video before it in the batch
            logits = self.decoder(torch.cat([mine, z.roll(1, 0)], 1), w)
            own, foreign = logits.split([mine.shape[1], z.shape[1]], 1)
            blind = self.blind_reenactment(foreign)
        else:
            own, blind = self.decoder(mine, w), z.new_zeros(())
        own = own.expand(-1, z.shape[1], *own.shape[2:])  # an average counts once for each content
        terms = {
            "reconstruction": self.reconstruction(own, self.decoder.arrange(chunks)),
            "blind": blind,
            "kl_content": q_z.kl().sum(),  # (5)
            "kl_motion": q_w.kl().sum(),  # (4)
        }
        return {name: total / len(chunks) for name, total in terms.items()}

    def reconstruction(self, logits: Tensor, chunks: Tensor) -> Tensor:
        """Minus the extended likelihood (3), summed over the batch.

        ``logits[b, j, k]`` joins content j with motion k, and is scored against ``chunks[b, k]``.
        """
        targets = chunks[:, None].expand_as(logits)
        return F.binary_cross_entropy_with_logits(logits, targets, reduction="sum")

    def blind_reenactment(self, logits: Tensor) -> Tensor:
        """Minus the Blind Reenactment Loss (6) in closed form, summed over the batch.

        ``logits[b, j, l]`` joins content j of a source with motion l of another video.
        """
        centred = logits - logits.mean(1, keepdim=True)
        return logits.shape[1] * (logits.sigmoid() * centred).sum()

    def loss_weights(self, progress: float) -> dict[str, float]:
        """The weights of (7)."""
        s = self.settings
        return {
            "reconstruction": 1.0,
            "blind": s.blind_weight,
            "kl_content": s.beta,
            "kl_motion": s.beta if s.beta_motion is None else s.beta_motion,
        }

    def heavy_networks(self) -> list[nn.Module]:
        return list(self.children())

    def stages(self) -> list[Stage]:
        """One stage, or two with ``warm_up``.

        In the warm-up, β rises from 0, so that the decoder learns to read the motion before the KL
        term can empty it. After it, batch normalisation keeps its statistics: those of a few
        videos would make each face depend on its neighbours in the batch.
        """
        s, (stage,) = self.settings, super().stages()
        stage = self._with_cached_flow(stage) if s.cache_flow else stage
        if not s.warm_up:
            return [stage]

        def rising(progress: float) -> dict[str, float]:
            weights = self.loss_weights(0.0)
            return weights | {kl: progress * weights[kl] for kl in ("kl_content", "kl_motion")}

        def frozen(batch: Tensor) -> dict[str, Tensor]:
            with fixed_statistics(self):
                return stage.terms(batch)

        return [
            replace(stage, name="warm-up", weights=rising, share=s.warm_up),
            replace(stage, terms=frozen, share=1 - s.warm_up),
        ]

    def _with_cached_flow(self, stage: Stage) -> Stage:
        """Store each frame with its optical flow to the next, which is then computed only once."""
        s = self.settings
        self.refuse_overrides(MTCVAE, ["forward", "cut"], "Override terms, or turn cache_flow off.")

        def pack(video: Tensor) -> Tensor:
            flow = self.flow(torch.cat([video, video[:1]]).mean(1)[None])[0]
            return torch.cat([video.flatten(1), flow.flatten(1)], 1)

        def unpack(packed: Tensor) -> dict[str, Tensor]:
            rows = packed[:, : s.order * s.chunk].unflatten(1, (s.order, s.chunk))
            frames, flow = rows.tensor_split([3 * s.size**2], -1)
            side = s.size // 2 if s.networks == "compact" else s.size
            flow = flow[:, :, : max(s.chunk - 1, 1)].unflatten(-1, (2, side, side))
            return self.terms(frames.unflatten(-1, (3, s.size, s.size)), flow)

        return replace(stage, terms=unpack, prepare=pack)

    def chunk_starts(self, frames: int) -> Tensor:
        return spans(frames, self.stride, self.stride, self.settings.overlap_tail)[:, 0]

    def cut(self, videos: Tensor) -> tuple[Tensor, Tensor]:
        """Cut videos into chunks ``(B, K, c, 3, H, W)`` and their flow ``(B, K, F, 2, h, w)``.

        F is c - 1. At c = 1 it is 1: the flow to the next frame, or into the last one.
        """
        frames, c = videos.shape[1], self.settings.chunk
        chunks = videos[:, spans(frames, c, c, self.settings.overlap_tail)]
        grey = (chunks if c > 1 else videos[:, spans(frames, 2, 1, overlap=True)]).mean(3)
        return chunks, each(self.flow, grey)

    def flow(self, grey: Tensor) -> Tensor:
        """The flow ``(N, F, 2, h, w)`` between neighbours in grey frames ``(N, F + 1, H, W)``."""
        options = {}
        if self.settings.networks == "compact":  # one step, at half the resolution
            grey, options = F.avg_pool2d(grey, 2), {"window": 3, "levels": 1, "warps": 1}
        first, second = (part.flatten(0, 1)[:, None] for part in (grey[:, :-1], grey[:, 1:]))
        return lucas_kanade(first, second, **options).unflatten(0, (len(grey), -1))

    def posteriors(self, chunks: Tensor, flow: Tensor) -> tuple[Gaussian, Gaussian]:
        """``q(z | x_k)`` over ``(B, K, Dc)`` and ``q(w_k | x_k)`` over ``(B, K, Dm)``."""

        def read(encoder: nn.Module, x: Tensor) -> Gaussian:
            return Gaussian(*(part.unflatten(0, x.shape[:2]) for part in encoder(x.flatten(0, 1))))

        return read(self.content_encoder, chunks), read(self.motion_encoder, flow)

    def _encode(self, videos: Tensor, pool: bool) -> Codes:
        q_z, q_w = self.posteriors(*self.cut(videos))
        z, variance = q_z.mean, q_z.log_variance.exp()
        if pool:
            z, variance = pooled(z, variance, self.settings.content_chunks)
        return Codes(z, q_w.mean, videos.shape[1], None, variance, q_w.log_variance.exp())

    def _decode(self, codes: Codes) -> Tensor:
        z, w = codes.content, codes.motion
        if z.ndim == 3:  # a content for each chunk: decode the chunks as separate videos
            z, w = z.flatten(0, 1), w.flatten(0, 1)[:, None]
        chunks = self.decoder.pictures(self.decoder(z[:, None], w).sigmoid())
        chunks = chunks.reshape(*codes.motion.shape[:2], *chunks.shape[-4:])
        return join(chunks, codes.frames, self.settings.overlap_tail)
