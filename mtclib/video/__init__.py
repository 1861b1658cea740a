"""Read, crop and write videos. Here are the limits of every decoder, and the import of OpenCV."""

from threading import Lock
from typing import Any

DEFAULT_FPS = 25.0  # of input that states no rate
MAX_SIDE, MAX_HOURS = 8192, 4

_importing = Lock()


def check_limits(width: int = 0, height: int = 0, seconds: float = 0) -> None:
    """Refuse before the frames are decoded, as a tiny file may claim a huge picture."""
    if max(width, height) > MAX_SIDE:
        raise ValueError(f"it is {width}x{height}, and the limit is {MAX_SIDE} pixels a side")
    if seconds > MAX_HOURS * 3600:
        raise ValueError(f"it lasts {seconds / 3600:.1f} hours, and the limit is {MAX_HOURS}")


def opencv() -> Any:
    """The ``cv2`` module, for any thread.

    While it loads, OpenCV swaps its entry in ``sys.modules``, which defeats Python's own import
    lock: a second thread would be handed half a module.
    """
    with _importing:
        import cv2
    return cv2
