"""Networks for MTC-VAE that train on one CPU core: most ``small`` presets. Chapter 5.

They are 2D networks shared by all frames. Within a chunk, the pose follows a straight line, and
the motion code is that line's middle and slope. The pose renders grey maps; the content only
colours and adds them.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtclib.nn.blocks import halving_conv, mlp, narrow_gaussian, with_relu
from mtclib.nn.gaussian import Gaussian

FEATURES = 64  # that the content encoder reads from colours, and from shapes
WIDTH = 96  # features from which the decoder renders each patch


def _times(count: int, like: Tensor) -> Tensor:
    """Each frame's distance from the middle of its chunk, in units of two frames."""
    return (torch.arange(count, device=like.device, dtype=like.dtype) - (count - 1) / 2) / 2


class Colours(nn.Module):
    """Which colours occur in a chunk's first frame, wherever and however often: ``(N, 64)``.

    Each of 64 learned colours reports how near its closest pixel is. A character shows the same
    colours from every side, so these features cannot say which way it faces.
    """

    def __init__(self) -> None:
        super().__init__()
        self.colours = nn.Parameter(torch.rand(FEATURES * 3))  # flat: Muon is for matrices
        self.log_sharpness = nn.Parameter(torch.full((FEATURES,), 2.4))

    def forward(self, chunks: Tensor) -> Tensor:
        pixels = chunks[:, 0, :, ::2, ::2].flatten(2)  # (N, 3, pixels)
        colours = self.colours.view(1, -1, 3).expand(len(pixels), -1, -1)
        with torch.no_grad():
            nearest = torch.baddbmm(
                -pixels.square().sum(1, keepdim=True) / 2, colours, pixels
            ).argmax(2)
        offsets = pixels.take_along_dim(nearest[:, None], 2) - colours.mT
        distances = (offsets.square().sum(1) + 1e-6).sqrt()
        return (-distances * self.log_sharpness.exp()).exp()


class Shapes(nn.Module):
    """What is where in a chunk's stacked frames: ``(N, 64)``."""

    def __init__(self, frames: int, size: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3 * frames, 32, 4, 4)
        nn.init.kaiming_normal_(self.patches.weight)
        top = nn.Linear(32 * (size // 16) ** 2, FEATURES)
        self.layers = nn.Sequential(
            nn.ReLU(), halving_conv(32, 32), halving_conv(32, 32), nn.Flatten(), top
        )

    def forward(self, chunks: Tensor) -> Tensor:
        # Amplify each colour's difference from grey; doing it to the kernel costs less.
        kernel = self.patches.weight.unflatten(1, (-1, 3))
        kernel = 4 * kernel - 3 * kernel.mean(2, keepdim=True)
        return self.layers(
            F.conv2d(chunks.flatten(1, 2), kernel.flatten(1, 2), self.patches.bias, 4)
        )


class ContentEncoder(nn.Module):
    """Content from the colours and shapes of chunks ``(N, c, 3, H, W)``, or colours alone."""

    def __init__(self, frames: int, size: int, units: int, colours_only: bool) -> None:
        super().__init__()
        self.readers = nn.ModuleList(
            [Colours()] if colours_only else [Colours(), Shapes(frames, size)]
        )
        self.top = mlp(FEATURES * len(self.readers), 2 * units)

    def forward(self, chunks: Tensor) -> Gaussian:
        features = [F.layer_norm(read(chunks), (FEATURES,)) for read in self.readers]
        return narrow_gaussian(self.top(torch.cat(features, 1)))


class PoseEncoder(nn.Module):
    """Motion from flow fields ``(N, F, 2, side, side)``: the line through each field's pose.

    A slope needs two fields. With one (c is 1 or 2), the network reads the whole code from it.
    """

    def __init__(self, fields: int, side: int, units: int) -> None:
        super().__init__()
        top = mlp(64 * (side // 8) ** 2, units if fields > 1 else 2 * units)
        self.layers = nn.Sequential(
            halving_conv(3, 16), halving_conv(16, 32), halving_conv(32, 64), nn.Flatten(), top
        )

    def forward(self, flow: Tensor) -> Gaussian:
        speed = flow.square().sum(2, keepdim=True).sqrt()
        fields = torch.cat([flow, speed], 2).clamp(-4, 4).flatten(0, 1)
        output = self.layers(fields.contiguous(memory_format=torch.channels_last))
        poses, log_variance = narrow_gaussian(output.unflatten(0, flow.shape[:2]))  # (N, F, ...)
        if flow.shape[1] == 1:
            return Gaussian(poses[:, 0], log_variance[:, 0])
        times = _times(flow.shape[1], flow)
        slope = times @ poses / times.square().sum()
        return Gaussian(torch.cat([poses.mean(1), slope], 1), log_variance.mean(1).repeat(1, 2))


class PaintDecoder(nn.Module):
    """Contents ``(B, J, Dc)`` and motions ``(B, K, Dm)`` to logits ``(B, J, K, ...)``.

    Nearly all the work depends on the motion alone, and is shared by the J contents. The logits
    stay in 4 by 4 patches: rearranging them all would take a quarter of a training step.
    """

    def __init__(self, frames: int, size: int, content: int, motion: int, maps: int) -> None:
        super().__init__()
        self.frames, self.side, self.maps = frames, size // 8, maps
        self.waves = nn.Linear(motion // 2 if frames > 1 else motion, 128)
        nn.init.normal_(self.waves.weight, std=self.waves.in_features**-0.5)
        nn.init.uniform_(self.waves.bias, -torch.pi / 2, torch.pi / 2)
        self.sketch = nn.Sequential(
            with_relu(nn.Linear(128, 128)), with_relu(nn.Linear(128, 32 * self.side**2))
        )
        self.refine = nn.ConvTranspose2d(32, WIDTH, 4, 2, 1)
        nn.init.normal_(self.refine.weight, std=1 / 8)
        self.draw = nn.Linear(WIDTH, maps * 16)  # a 4 by 4 patch of every map
        self.palette = mlp(content, 3 * maps)
        with torch.no_grad():  # patches start flat, and map 0 as a dark background
            self.draw.weight.copy_(self.draw.weight[::16].repeat_interleave(16, 0))
            self.draw.bias.zero_()[:16] = -3
            self.palette.get_parameter("1.bias")[::maps] = 1

    def plain(self, z: Tensor, w: Tensor) -> Tensor:
        """The decoder as its equation: logits ``(B, J, K, c, 3, H, W)``, a sum of coloured maps.

        :meth:`forward` gives the same numbers faster, in the order of :meth:`arrange`.
        """
        patches = self.draw(self._features(w))  # (B K c, H / 4, W / 4, maps * 16)
        maps = F.pixel_shuffle(patches.permute(0, 3, 1, 2), 4)  # (B K c, maps, H, W)
        maps = maps.unflatten(0, (*w.shape[:2], self.frames))
        colours = self.palette(z).unflatten(-1, (3, self.maps))  # (B, J, 3, maps)
        return torch.einsum("bjrm,bktmyx->bjktryx", colours, maps)

    def _features(self, w: Tensor) -> Tensor:
        """What each frame's pose says about each patch: ``(B K c, H / 4, W / 4, WIDTH)``."""
        poses = w
        if self.frames > 1:
            middle, slope = w[:, :, None].chunk(2, -1)
            poses = middle + _times(self.frames, w)[:, None] * slope  # (B, K, c, Dm / 2)
        waves = (2 * self.waves(poses)).sin()  # sines tell nearby poses apart sooner than ReLUs
        sketch = self.sketch(waves).view(-1, self.side, self.side, 32).permute(0, 3, 1, 2)
        return self.refine(sketch).relu_().permute(0, 2, 3, 1)

    def forward(self, z: Tensor, w: Tensor) -> Tensor:
        (B, J, _), K = z.shape, w.shape[1]
        features = self._features(w).reshape(B, -1, WIDTH)
        # Rendering the maps and colouring them are both linear, so they are done as one product.
        palette = self.palette(z).view(B, J * 3, self.maps)
        weight = (palette @ self.draw.weight.view(self.maps, -1)).view(B, -1, WIDTH)
        bias = (palette @ self.draw.bias.view(self.maps, -1)).view(B, -1, 1)
        return torch.baddbmm(bias, weight, features.mT).view(B, J, 48, K, -1).transpose(2, 3)

    def arrange(self, chunks: Tensor) -> Tensor:
        """Put chunks ``(B, K, c, 3, H, W)`` in the order of the logits."""
        patches = F.pixel_unshuffle(chunks, 4)  # (B, K, c, 48, H / 4, W / 4)
        return patches.transpose(2, 3).flatten(3)

    def pictures(self, values: Tensor) -> Tensor:
        """Put values in the order of the logits back into chunks ``(..., c, 3, H, W)``."""
        patches = values.unflatten(-1, (self.frames, 2 * self.side, -1))
        return F.pixel_shuffle(patches.transpose(-4, -3), 4)
