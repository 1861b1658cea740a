"""Bring a picture to eight-bit sRGB, from whatever colours its file says that it has."""

import io
from contextlib import suppress
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageFilter

# Movies and HEIF name their primaries and their transfer curve by the numbers of ITU-T H.273.
BT709, BT2020, DISPLAY_P3 = 1, 9, 12  # primaries. Those of BT.709 are sRGB's
SRGB, PQ, HLG = 13, 16, 18  # curves
TO_BT709 = {
    BT2020: [[1.6605, -0.5876, -0.0729], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1188]],
    DISPLAY_P3: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0982]],
}
WHITE = 203  # the nits at which HDR shows a sheet of paper (ITU-R BT.2408)
GRID = 65  # points along each side of a look-up table


def _light(signal: NDArray[np.float64], curve: int) -> NDArray[np.float64]:
    """Linear light ``(N, 3)``, in which white is 1. The HDR curves are those of ITU-R BT.2100."""
    if curve == PQ:
        root = signal ** (1 / 78.84375)
        nits = 10_000 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** 6.2773946
        return nits / WHITE
    if curve == HLG:
        high = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, high)
        return 1000 * scene * (scene @ [[0.2627], [0.678], [0.0593]]) ** 0.2 / WHITE
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


@cache
def conversion(primaries: int, curve: int) -> ImageFilter.Color3DLUT | None:
    """The filter that takes such colours to sRGB, or None if they can be shown as they are.

    What is brighter than white, or outside sRGB, is clipped. FFmpeg's scaler can do the same, but
    it takes seconds to prepare, each time that a file is opened.
    """
    if primaries not in TO_BT709 and curve not in (PQ, HLG):
        return None
    signal = np.indices((GRID,) * 3).reshape(3, -1)[::-1].T / (GRID - 1)  # red changes fastest
    light = _light(signal, curve) @ np.transpose(TO_BT709.get(primaries, np.eye(3)))
    size = abs(light)
    shown = np.where(size <= 0.0031308, 12.92 * size, 1.055 * size ** (1 / 2.4) - 0.055)
    # Pillow clips after it interpolates, so a table that runs past 0 and 1 keeps both exact.
    return ImageFilter.Color3DLUT(GRID, (np.sign(light) * shown).clip(-1, 2).astype(np.float32))


@lru_cache(8)  # the frames in a folder share their profile
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform:
    return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")


def _on_black(image: Image.Image) -> Image.Image:
    """The picture as it is stored, in eight-bit grey, RGB or CMYK, and without transparency."""
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("L", "LA") else "RGB"
    if image.has_transparency_data:
        black = Image.new("RGBA", image.size, "black")
        image = Image.alpha_composite(black, image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


def opaque(image: Image.Image) -> Image.Image:
    """Eight-bit RGB with anything transparent on black, and an ICC profile converted to sRGB."""
    profile, named = image.info.get("icc_profile"), image.info.get("nclx_profile")
    image = _on_black(image)
    if profile:
        with suppress(ImageCms.PyCMSError):  # viewers too pass over a profile that they cannot use
            return _transform(profile, image.mode).apply(image)
    image = image if image.mode == "RGB" else image.convert("RGB")
    if named:
        image.info["colours"] = named["color_primaries"], named["transfer_characteristics"]
    return image


def srgb(image: Image.Image) -> Image.Image:
    """Convert a picture whose ``info["colours"]`` names its primaries and its curve.

    This costs more than decoding it, so it is left until the picture has been cropped and shrunk.
    """
    if table := conversion(*image.info.get("colours", (BT709, SRGB))):
        image = image.filter(table)
        del image.info["colours"]
    return image
