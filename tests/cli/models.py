"""A model that takes no time, and ways to break it. The check's worker imports this file."""

import os
import signal
import time
from pathlib import Path

import torch
from torch import nn

import mtclib


class Tiny(mtclib.Model):
    name, window, stride, source_frames, code_sizes = "tiny", 2, 1, 1, (3, 3)

    def __init__(self, **settings):
        super().__init__(**settings)
        self.tint = nn.Linear(3, 3)

    def forward(self, windows):
        colours = windows.mean((3, 4))
        return {"error": (self.tint(colours + torch.rand(3).to(colours)) - colours).square().mean()}

    def loss_weights(self, progress):
        return {"error": 1.0}

    def _encode(self, videos, pool):
        colours = videos.mean((3, 4))
        return mtclib.Codes(colours[:, 0], self.tint(colours), videos.shape[1])

    def _decode(self, codes):
        colours, size = (codes.content[:, None] + codes.motion).sigmoid(), self.settings.size
        return colours[..., None, None].repeat(1, 1, 1, size, size)


class Heavy(Tiny):
    def heavy_networks(self):
        return [self.tint]


def on_the_device():
    """The check computes its reference with oneDNN off."""
    return torch.backends.mkldnn.enabled


class WrongGradient(Tiny):
    def forward(self, windows):
        error = super().forward(windows)["error"]
        bias = self.tint.bias.sum()
        return {"error": error + on_the_device() * (bias - bias.detach())}


class WrongLoss(Tiny):
    def forward(self, windows):
        return {"error": super().forward(windows)["error"] + on_the_device() / 100}


class NotFinite(Tiny):
    def forward(self, windows):
        return {"error": super().forward(windows)["error"] + (0 * self.tint.bias).sqrt().sum()}


class WrongSwap(Tiny):
    def _decode(self, codes):
        return super()._decode(codes) * (1 - on_the_device() / 10)


class WrongInBfloat16(Heavy):
    def forward(self, windows):
        return {"error": super().forward(windows)["error"] + ("forward" in vars(self.tint))}


class Raises(Tiny):
    def forward(self, windows):
        raise RuntimeError(f"Cannot open {Path.home() / 'kernel.so'} for {os.environ['LOGNAME']}")


class Killed(Tiny):
    def _decode(self, codes):
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


def sleep():
    time.sleep(600)


def spoil_the_device():
    """As after an illegal memory access, no kernel runs in this process any more."""

    def refuse(*args, **kwargs):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    torch.ones = refuse
    torch.ones(1)


def use_the_device():
    return {"sum": torch.ones(2).sum().item()}
