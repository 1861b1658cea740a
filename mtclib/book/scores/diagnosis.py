"""Where a swap's errors come from, if not from the swap itself. Chapters 5 and 9."""

from dataclasses import asdict

from mtclib.data.clips import Clips
from mtclib.evaluation.classifier import load_classifier
from mtclib.evaluation.evaluate import evaluate
from mtclib.metrics.swaps import accuracy
from mtclib.model import Model
from mtclib.models.mtcvae import MTCVAE


def rebuilt_accuracy(model: Model, clips: Clips, count: int) -> dict[str, float]:
    """The accuracy of each content factor when the first ``count`` clips drive themselves.

    What is lost here was never drawn. What only a swap loses has leaked into the motion code.
    """
    clips = clips.for_scoring()
    judge = load_classifier(clips, model.device)
    if judge is None:
        raise ValueError("These clips have no labels, so there is no accuracy to measure.")
    some = [clips[i] for i in range(min(count, len(clips)))]
    seen = [clips.relabel(judge.read(model.reenact(clip.video, clip.video))) for clip in some]
    return {
        f"rebuilt/{name}": accuracy([s[name] for s in seen], [clip.factors[name] for clip in some])
        for name in clips.content_factors
    }


def overlapped_skill(model: MTCVAE, clips: Clips, pairs: int) -> dict[str, float]:
    """The swap skill of the same weights, with a last chunk that overlaps and is not padded."""
    other = MTCVAE(**asdict(model.settings) | {"overlap_tail": True}).to(model.device)
    other.load_state_dict(model.state_dict())
    return {"overlapped/swap_skill": evaluate(other, clips, pairs=pairs)["swap_skill"]}
