"""Move the face within a photograph, and paste it back. Chapter 17."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from math import cos, radians, sin
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from mtclib.nn.blocks import inference
from mtclib.portrait.driver import exposure, follow_face
from mtclib.portrait.warping import WIDE, fetch, inverse_pose, places, pose_flow
from mtclib.video import face, opencv
from mtclib.video.decode import frame_rate
from mtclib.video.read import Frames, read_video, to_floats

if TYPE_CHECKING:
    from mtclib.portrait.warp import Warp


class Portrait:
    """A photograph ``(H, W, 3)``, and the square ``crop`` around its face, upright and well lit.

    With a ``shape``, it takes that width and height once its face has been found.
    """

    def __init__(
        self, photo: Frames, name: Path | str, shape: tuple[int, int] | None = None
    ) -> None:
        found = Image.fromarray(photo)
        image = found.resize(shape or found.size)
        across, down = np.divide(image.size, found.size)
        box = face.first_box([found], face.haar(), name)
        (x, y, width), self.tilt = box * [across, down, across], face.tilt_of(found, box)
        side = 4 * max(round(face.MARGIN * width / 4), 1)  # so that the margin is whole pixels
        left, top = round(x - side / 2), round(y - side / 2)
        self.photo, crop = np.asarray(image), face.cut(image, left, top, side, self.tilt)
        self.gain = exposure(crop)
        self.crop = opencv().convertScaleAbs(crop, alpha=self.gain)
        self.spread = cos(radians(self.tilt)) + abs(sin(radians(self.tilt)))  # of a tilted square
        margin = round(side * (self.spread * WIDE - 1) / 2)
        # The wider square that moves: its part of the photograph, and the photograph's part of it.
        self.side, left, top = side + 2 * margin, left - margin, top - margin
        rows = slice(max(top, 0), min(top + self.side, image.height))
        columns = slice(max(left, 0), min(left + self.side, image.width))
        self.place = rows, columns
        self.part = np.s_[
            rows.start - top : rows.stop - top, columns.start - left : columns.stop - left
        ]
        # Bicubic fetching is sharp but slow. So it is done once, for every half pixel of the
        # square, and each frame then only interpolates between those.
        cv2, square = opencv(), self.photo[self.place]
        height, width = square.shape[:2]
        options = {"flags": cv2.INTER_CUBIC, "borderMode": cv2.BORDER_REPLICATE}
        self.fine = cv2.warpAffine(square, 2 * np.eye(2, 3), (2 * width, 2 * height), **options)
        self.points = 2 * np.dstack(list(np.mgrid[:height, :width][::-1])).astype(np.float32)

    def drawn(self, maps: Tensor) -> Frames:
        """The photograph, with the square around its face drawn from one frame's wide maps.

        This is ``Warp.draw`` on bytes, which OpenCV does several times as fast.
        """
        cv2, photo = opencv(), self.photo.copy()
        maps = self._tilted(maps[None])[0] if self.tilt else maps
        flow, rest = np.split(maps.permute(1, 2, 0).cpu().numpy(), [2], 2)
        points = cv2.resize(flow * self.side, (self.side,) * 2)[self.part]
        points += self.points
        moved = cv2.remap(self.fine, points, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        self._paint(moved, rest)
        photo[self.place] = moved
        return photo

    def _tilted(self, maps: Tensor) -> Tensor:
        """Turn the maps ``(1, 6, s, s)`` of the upright face, to cover the square that moves."""
        turn = radians(self.tilt)
        pose = maps.new_tensor([[0, 0, self.spread * sin(turn), self.spread * cos(turn) - 1]])
        points = places(round(self.spread * maps.shape[-1]), maps.device)
        maps = fetch(maps, points + pose_flow(pose, points), outside="zeros")
        maps[:, :2] += pose_flow(inverse_pose(pose), maps[:, :2])
        return maps

    def _paint(self, moved: Frames, maps: NDArray[np.float32]) -> None:
        """Apply a log-gain and paint ``(s, s, 4)``. Only the eyes and the mouth have any."""
        cv2, scale, white = opencv(), self.side / len(maps), 255 / self.gain
        x, y, width, height = cv2.boundingRect(maps.any(2).view(np.uint8))
        origin = np.array([part.start for part in self.part[::-1]])
        first = (scale * np.array([x - 1, y - 1]) - origin).clip(0).astype(int)
        last = (scale * np.array([x + width + 1, y + height + 1]) - origin).clip(0).astype(int)
        patch = moved[first[1] : last[1], first[0] : last[0]]
        if patch.size:
            to_cells = np.column_stack([np.eye(2), first + origin + 0.5 - scale / 2]) / scale
            flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
            gain, paint = (
                cv2.warpAffine(layer, to_cells, patch.shape[1::-1], None, flags, border)
                for layer in (np.exp(maps[..., :1].clip(max=1)).repeat(3, 2), white * maps[..., 1:])
            )
            patch[:] = cv2.add(patch * gain, paint, dtype=cv2.CV_8U)


def animation(
    model: "Warp", source: Path, driver: Path
) -> tuple[Frames, float, Callable[[tuple[int, int]], Iterator[Frames]]]:
    """Move the face where it is in a photograph, at the driver's own frame rate.

    Returns the photograph, that rate, and a function from a width and a height to the frames.
    """
    photo, fps = read_video(source, stop=1)[0], frame_rate(driver)
    faces = map(to_floats, follow_face(driver, model.settings.size, fps))

    def draw(shape: tuple[int, int]) -> Iterator[Frames]:
        portrait = Portrait(photo, source, shape)
        picture = to_floats(portrait.crop[None]).to(model.device)
        with inference(model):
            read = model.read(picture)
        with ThreadPoolExecutor(1) as painter:  # it draws a few frames while the next are read
            drawn: Iterable[Frames] = ()
            for w in model.follow(picture, faces, fps):
                with inference(model):
                    maps = model.wide_maps(read, w[None])
                earlier, drawn = drawn, painter.map(portrait.drawn, maps)
                yield from earlier
            yield from drawn

    return photo, fps, draw
