"""Follow a driver's head, and keep it within what a still picture can be made to do. Chapter 17.

A pose is the head's x, y, roll and growth, in a face crop that spans -1 to 1.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from mtclib.portrait.warping import (
    UPPER_FACE,
    align,
    correlation,
    fetch,
    gaussian_window,
    places,
    pose_flow,
    ramp,
    resized,
)

POSE = 4  # numbers in a pose, with which a motion code begins
MOUTH, EYES = (0.48, 0.27, 0.2), (-0.18, 0.42, 0.11)  # windows, by their y, width and height
POSE_LIMITS = (0.12, 0.1, 0.16, 0.06)  # the furthest pose that is drawn
MAX_POSE = (0.5, 0.5, 0.8, 0.5)  # the furthest that is followed: a roll of 0.8 is 53 degrees
FREE = 0.5  # the share of those limits within which a pose is copied exactly
SETTLE, RETURN = 30.0, 1.5  # seconds in which a held pose is absorbed, within that share and beyond
UNLIKE, ALIKE = 0.5, 0.75  # the correlations at which a frame is trusted not at all, and fully
FADE = 0.2  # seconds in which an expression fades out, or back in


def soft_clamp(x: Tensor, free: Tensor, most: Tensor) -> Tensor:
    """``x`` itself up to ``free``. From there it bends smoothly, and never passes ``most``."""
    inside, room = x.clamp(-free, free), most - free
    return inside + room * ((x - inside) / room).tanh()


def reference_scores(picture: Tensor, frames: Tensor, poses: Tensor) -> Tensor:
    """How much each of a driver's frames has a picture's mouth and eyes: ``(T,)``.

    How alike two people look is a weak guide, so this also favours what most photographs show:
    eyes as they usually are, and the face at rest with which a video tends to open.
    """
    grey, other = (resized(x.mean(1, keepdim=True), 64) for x in (frames, picture))
    mouth, eyes = (gaussian_window(64, *part, frames.device) for part in (MOUTH, EYES))
    fit, points = align(grey, other), places(64, frames.device)
    shifts = [fit + fit.new_tensor([0, dy / 32, 0, 0]) for dy in range(-3, 4)]
    usual = fetch(grey, points + pose_flow(poses, points)).median(0, keepdim=True).values
    score = 2 * correlation(grey, usual, poses, eyes)
    for part in (mouth, eyes):
        score += torch.stack([correlation(grey, other, shift, part) for shift in shifts]).amax(0)
    score[0] += 0.1
    return score - 4 * (poses.abs().amax(1) - 0.1).relu()  # nor should its head be far from there


class Head:
    """Follows one head through a video, against a reference frame ``(1, 3, S, S)``.

    So that it can be traced as ONNX, it never branches on a tensor. All that it carries from frame
    to frame is in the tensors that ``MEMORY`` names, and they begin as zeros.
    """

    MEMORY = ("start", "seen", "rest", "last", "trust", "begun")

    def __init__(self, reference: Tensor, fps: float | Tensor) -> None:
        self.reference = reference.mean(1, keepdim=True)
        self.fps = torch.as_tensor(fps).to(reference)
        self.window = gaussian_window(32, *UPPER_FACE, reference.device)
        self.limits, zeros = reference.new_tensor(POSE_LIMITS), reference.new_zeros
        self.start = self.seen = zeros(4)  # the next search's pose, and the last found
        self.rest = zeros(4)  # the driver's pose for which the source's head is at rest
        self.last = zeros(1)  # the pose, and the expression that was last trusted
        self.trust = self.begun = zeros(())
        self.trouble = zeros(3).bool()  # whether the last frame was lost, too tilted or too far

    def find(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The next few frames' poses ``(T, 4)``, and how far each can be trusted, from 0 to 1.

        A head that has turned away or is hidden is unlike the reference in any pose. One at the
        end of the search's range is further still.
        """
        grey = resized(frames.mean(1, keepdim=True), self.reference.shape[-1])
        most = grey.new_tensor(MAX_POSE)
        poses = align(grey, self.reference, self.start, most)
        alike = correlation(grey, self.reference, poses, self.window)
        trust = ((alike - UNLIKE) / (ALIKE - UNLIKE)).clamp(0, 1)
        # A lost head is looked for at rest and where it was last seen, by turns.
        self.start = poses[-1].where(trust[-1] > 0, self.seen - self.start)
        self.seen = poses[-1].where(trust[-1] > 0, self.seen)
        return poses, trust * (10 * (most - poses.abs()).amin(1)).clamp(0, 1)

    def limit(self, code: Tensor, trust: float | Tensor) -> Tensor:
        """The motion code to draw for the next frame, given its own: a pose, then an expression."""
        free, step = FREE * self.limits, self._share(FADE)
        trust, begun = torch.as_tensor(trust).to(code), self.begun > 0
        self.last, self.begun = self.last.where(begun, trust * code), torch.ones_like(self.begun)
        self.rest = self.rest.where(begun, self.last[:4])  # it opens where the source has its head
        self.trust = trust.minimum(self.trust + step).where(begun, trust)
        pose, held = self.last[:4].lerp(code[:4], self.trust**2), (1 - step) * self.last[4:]
        expression = held.lerp(code[4:], self.trust)
        self.last = torch.cat([pose, expression.where(self.trust == 1, held)])

        away = pose - self.rest
        # A tilt past its limit is held there. It is no drift, or the head would tilt the other way
        # when the driver straightens. Nor is it a shrinking, though its cosine makes growth fall.
        excess = (away[2].square() - self.limits[2].square()).relu()
        away = away * F.pad(1 - ramp(excess[None], 0.05), (3, 0), value=1.0)
        beyond = away - away.clamp(-free, free)
        drifted = self.rest + self._share(SETTLE) * away + self._share(RETURN) * beyond
        self.rest = self.rest.where(excess > 0, drifted)
        self.trouble = torch.stack([trust < 0.5, excess > 0, (away.abs() > self.limits).any()])
        return torch.cat([soft_clamp(away, free, self.limits), expression])

    def _share(self, seconds: float) -> Tensor:
        """How much of so many seconds one frame lasts."""
        return (1 / (seconds * self.fps)).clamp(max=0.5)
