"""Read, crop and write videos. This file holds the limits that every decoder keeps."""

DEFAULT_FPS = 25.0  # of input that states no rate
MAX_SIDE, MAX_HOURS = 8192, 4


def check_limits(width: int = 0, height: int = 0, seconds: float = 0) -> None:
    """Refuse before the frames are decoded, as a tiny file may claim a huge picture."""
    if max(width, height) > MAX_SIDE:
        raise ValueError(f"it is {width}x{height}, and the limit is {MAX_SIDE} pixels a side")
    if seconds > MAX_HOURS * 3600:
        raise ValueError(f"it lasts {seconds / 3600:.1f} hours, and the limit is {MAX_HOURS}")
