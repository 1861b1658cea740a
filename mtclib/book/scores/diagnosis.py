"""Where a swap's errors come from, if not from the swap itself. Chapter 5."""

from dataclasses import asdict

from mtclib.data.clips import Clips
from mtclib.evaluation.evaluate import evaluate
from mtclib.models.mtcvae import MTCVAE


def overlapped_skill(model: MTCVAE, clips: Clips, pairs: int) -> dict[str, float]:
    """The swap skill of the same weights, with a last chunk that overlaps and is not padded."""
    other = MTCVAE(**asdict(model.settings) | {"overlap_tail": True}).to(model.device)
    other.load_state_dict(model.state_dict())
    return {"overlapped/swap_skill": evaluate(other, clips, pairs=pairs)["swap_skill"]}
