"""Known sRGB colours, stored in other colour spaces by the standards' own formulas."""

import struct

import av
import numpy as np
import pytest
from PIL import Image, ImageCms
from pillow_heif import register_heif_opener

from mtclib import read_video
from mtclib.portrait.driver import follow_face
from mtclib.video import face
from mtclib.video.crop import CROPS

GREYS = [[level] * 3 for level in (255, 200, 128, 60, 20, 0)]
COLOURS = np.array([*GREYS, [224, 172, 140], [120, 80, 60], [70, 200, 60], [200, 40, 40]])
SRGB, P3, BT2020 = 1, 12, 9  # primaries, as ITU-T H.273 numbers them
FROM_SRGB = {
    SRGB: np.eye(3),
    P3: np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]),
    BT2020: np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]),
}
LUMA = np.array([0.2627, 0.678, 0.0593])  # of BT.2020
PLAIN, PQ, HLG = 13, 16, 18  # transfer curves


def linear(v):
    return np.where(v < 0.04045, v / 12.92, ((v + 0.055) / 1.055) ** 2.4)


def stored(primaries, curve=PLAIN, white=203):
    """The colours as signals in [0, 1]. HDR shows white with so many nits."""
    light = linear(COLOURS / 255) @ FROM_SRGB[primaries].T
    if curve == PQ:
        y = (light * white / 10_000) ** (2610 / 16384)
        return ((3424 + 32 * 2413 * y) / (4096 + 32 * 2392 * y)) ** (2523 / 32)
    if curve == HLG:
        shown = light * white / 1000 + 1e-12
        scene = shown * (shown @ LUMA)[:, None] ** (-1 / 6)
        high = 0.17883277 * np.log((12 * scene).clip(1) - 0.28466892) + 0.55991073
        return np.where(scene < 1 / 12, np.sqrt(3 * scene), high)
    return np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def bars(values):
    return np.tile(values.repeat(32, 0), (64, 1, 1))


def picture(signals):
    return Image.fromarray(bars((signals * 255).round().astype(np.uint8)))


def found(path):
    return read_video(path)[-1, 32, 16::32].astype(int)


def xyz(*values):
    return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(v * 65536) for v in values))


def tone(values):
    return b"curv\0\0\0\0" + struct.pack(">I256H", 256, *(values * 65535).round().astype(int))


def icc(kind, **tags):
    """A profile of ICC version 2. ``kind`` is its class, its space, and the space it maps to."""
    tags["wtpt"] = xyz(0.9642, 1, 0.8249)
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, data in tags.items():
        table += struct.pack(">4s2I", name.encode(), start + len(body), len(data))
        body += data
    head = struct.pack(">I4xI12s12x4s28x", start + len(body), 0x02100000, kind, b"acsp")
    return (head + tags["wtpt"][8:]).ljust(128, b"\0") + table + body


RAMP = np.linspace(0, 1, 256)
DISPLAY_P3 = icc(
    b"mntrRGB XYZ ",
    rXYZ=xyz(0.5151, 0.2412, -0.0011),
    gXYZ=xyz(0.2920, 0.6922, 0.0419),
    bXYZ=xyz(0.1571, 0.0666, 0.7841),
    **dict.fromkeys(("rTRC", "gTRC", "bTRC"), tone(linear(RAMP))),
)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif", "a.heic", "a.avif"])
def test_a_display_p3_photograph(tmp_path, name):
    register_heif_opener()
    quality = {} if name == "a.tif" else {"quality": 100}
    picture(stored(P3)).save(tmp_path / name, icc_profile=DISPLAY_P3, **quality)
    assert abs(found(tmp_path / name) - COLOURS).max() <= 4


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_frames_in_a_folder_have_profiles_too(tmp_path, mode):
    frame = picture(stored(P3)).convert(mode, palette=Image.Palette.ADAPTIVE)
    frame.save(tmp_path / "0.png", icc_profile=DISPLAY_P3)
    assert abs(found(tmp_path) - COLOURS).max() <= 2


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_grey_profile(tmp_path, dtype):
    grey = Image.fromarray(np.full((64, 32), np.iinfo(dtype).max // 2, dtype))
    grey.save(tmp_path / "a.png", icc_profile=icc(b"mntrGRAYXYZ ", kTRC=tone(RAMP)))
    assert abs(found(tmp_path / "a.png") - 187).max() <= 1  # half the light


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_cmyk_shows_the_inks_of_its_profile(tmp_path, name):
    """On this press, cyan ink is far from the pure 0, 255, 255."""
    lab = np.tile([0, 128, 128], (2, 2, 2, 2, 1))
    lab[0, 0, 0, 0], lab[1, 0, 0, 0] = (255, 128, 128), (153, 108, 98)  # L 60, a -20, b -30
    ramp, same = bytes(range(256)), struct.pack(">9i", *65536 * np.eye(3, dtype=int).ravel())
    table = b"mft1\0\0\0\0\4\3\2\0" + same + 4 * ramp + bytes(lab.ravel().tolist()) + 3 * ramp
    inks = Image.new("CMYK", (64, 64))
    inks.paste((255, 0, 0, 0), (0, 0, 32, 64))
    inks.save(tmp_path / name, icc_profile=icc(b"prtrCMYKLab ", A2B0=table))
    assert abs(found(tmp_path / name) - [[54, 156, 197], [255, 255, 255]]).max() <= 4


@pytest.mark.parametrize(
    "profile",
    [
        ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(),
        DISPLAY_P3[:140],
        icc(b"mntrRGB XYZ "),
        icc(b"mntrGRAYXYZ ", kTRC=tone(RAMP)),
    ],
    ids=["sRGB", "cut short", "empty", "of another space"],
)
def test_a_profile_that_says_nothing_changes_nothing(tmp_path, profile):
    pixels = np.random.RandomState(0).randint(256, size=(64, 64, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png", icc_profile=profile)
    assert np.array_equal(read_video(tmp_path / "a.png")[0], pixels)


@pytest.mark.parametrize(("primaries", "curve"), [(P3, PLAIN), (BT2020, PQ), (BT2020, HLG)])
def test_a_heic_that_names_its_colours_by_number(tmp_path, primaries, curve):
    register_heif_opener()
    tags = {"color_primaries": primaries, "transfer_characteristics": curve}
    picture(stored(primaries, curve)).save(tmp_path / "a.heic", quality=-1, **tags)
    assert abs(found(tmp_path / "a.heic") - COLOURS).max() <= 8


def film(path, signals, primaries, curve):
    """Ten bits and BT.2020's matrix, as a phone records HDR."""
    red, _, blue = signals.T
    luma = signals @ LUMA
    yuv = 64 + 876 * luma, 512 + 896 * (blue - luma) / 1.8814, 512 + 896 * (red - luma) / 1.4746
    planes = bars(np.stack(yuv, 1).round().astype(np.uint16))
    frame = av.VideoFrame(planes.shape[1], 64, "yuv420p10le")
    for i, plane in enumerate(frame.planes):
        plane.update(planes[:: 1 + (i > 0), :: 1 + (i > 0), i].copy())
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"qp": "0"}, width=frame.width, height=64)
        encoder = stream.codec_context
        encoder.pix_fmt, encoder.colorspace = "yuv420p10le", BT2020
        encoder.color_primaries, encoder.color_trc = primaries, curve
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


@pytest.mark.parametrize("name", ["a.mov", "a.mkv"])
@pytest.mark.parametrize(
    ("primaries", "curve"),
    [(BT2020, HLG), (BT2020, PQ), (P3, PQ), (SRGB, HLG), (P3, 1), (BT2020, 14), (SRGB, 1)],
)
@pytest.mark.filterwarnings("error")
def test_hdr_and_wide_gamut_video(tmp_path, name, primaries, curve):
    path = film(tmp_path / name, stored(primaries, curve), primaries, curve)
    assert abs(found(path) - COLOURS).max() <= 6


@pytest.mark.parametrize("curve", [HLG, PQ])
def test_hdr_is_read_as_ffmpeg_converts_it(tmp_path, curve):
    path = film(tmp_path / "a.mov", stored(BT2020, curve, white=150), BT2020, curve)
    with av.open(str(path)) as container:
        frame = next(container.decode(video=0))
    theirs = frame.reformat(format="rgb24", dst_color_trc=PLAIN, dst_color_primaries=SRGB)
    pale = slice(8)  # on a strong green it is FFmpeg that misses the formulas, by 15
    assert abs(found(path) - theirs.to_ndarray()[32, 16::32])[pale].max() <= 4


def test_what_is_brighter_than_white_stays_white(tmp_path):
    path = film(tmp_path / "a.mov", stored(BT2020, HLG, white=1000), BT2020, HLG)
    assert found(path)[:2].min() == 255


@pytest.mark.parametrize("crop", [*CROPS, "a driver's"])
@pytest.mark.filterwarnings("ignore:The centre crop")
def test_every_crop_converts_once(tmp_path, monkeypatch, crop):
    monkeypatch.setattr(face, "haar", lambda: lambda seen: [np.array([seen.width / 2, 32, 40])])
    path = film(tmp_path / "a.mov", stored(BT2020, HLG)[[1] * 10], BT2020, HLG)
    frames = read_video(path, 32, 50, crop=crop) if crop in CROPS else follow_face(path, 32, 50)
    assert [int(frame[16, 16, 1]) for frame in frames] == pytest.approx([200, 200], abs=2)
