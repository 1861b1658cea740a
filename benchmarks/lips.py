"""Score talking photographs with MediaPipe's face mesh, which the package itself never uses.

MediaPipe needs an environment of its own, so there are two steps. From the repository's root:

    python -m benchmarks.lips swap runs/lips
    python -m venv runs/mesh && runs/mesh/bin/pip install mediapipe==0.10.14
    runs/mesh/bin/python -m benchmarks.lips score runs/lips

A source is the first frame of a clip, and each clip of another talker drives it. The warp's frames
are those of the MP4 that ``mtclib reenact`` writes. The baseline learns nothing: it pulls the
source along the driver's optical flow. All are scored in a fixed square around the clip's face.

With ``--smiles`` the sources are real smiles, of London people whom no training has seen.

The mesh has errors of its own. To show their size, each driver is also scored against its mirror
image, which makes exactly the same four movements.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

RECORD = Path(__file__).parents[1] / "mtclib/book/experiments/records/lips.json"
SIZE, METHODS = 256, ("warp", "flow")
SOURCES = ("s30_bwwy5n", "s33_lbaa7a", "s34_lbwh5n")  # one clip of each unseen talker
SHUT = 0.02  # lips that are nearer than this share of the eyes' span, or about 2 mm
HELD_OUT = 3  # talkers of ``grid``

# Points of the face mesh.
LIPS, CORNERS, LIDS, EYE_TO_EYE, NOSE = (13, 14), (61, 291), ((159, 145), (386, 374)), (33, 263), 1
SKULL = [1, 6, 10, 33, 98, 127, 133, 168, 234, 263, 327, 356, 362, 454]  # no expression moves them


def framing(video: Array) -> Array:
    """The affine map to a square of 1.2 faces, from the median of the clip's Haar boxes."""
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")
    least, boxes = min(video.shape[1:3]) // 8, []
    for frame in video[::5]:
        grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        found = cascade.detectMultiScale(grey, 1.1, 5, minSize=(least, least))
        boxes += sorted(found, key=lambda box: -box[2])[:1]
    left, top, width, _ = np.median(boxes, 0)
    zoom, centre = SIZE / (1.2 * width), np.array([left + 0.5 * width, top + 0.55 * width])
    return np.column_stack([zoom * np.eye(2), SIZE / 2 - zoom * centre])


def framed(video: Array, affine: Array) -> Array:
    options = {"flags": cv2.INTER_CUBIC, "borderMode": cv2.BORDER_REPLICATE}
    return np.stack([cv2.warpAffine(frame, affine, (SIZE, SIZE), **options) for frame in video])


def along_the_flow(source: Array, driver: Array) -> Array:
    """The source, pulled along the flow from each frame of the driver back to its first."""
    method = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    greys, grid = driver.mean(3).astype(np.uint8), np.dstack(np.indices((SIZE, SIZE))[::-1])
    points = ((grid + method.calc(grey, greys[0], None)).astype(np.float32) for grey in greys)
    options = {"interpolation": cv2.INTER_LINEAR, "borderMode": cv2.BORDER_REPLICATE}
    return np.stack([cv2.remap(source, where, None, **options) for where in points])


def swap(folder: Path, name: str, held_out: bool, smiles: bool) -> None:
    """Write each method's swaps as ``METHOD/SOURCE-DRIVER.npz``, and list them in a manifest."""
    from PIL import Image

    import mtclib
    from mtclib.data.download import public_file, public_names
    from mtclib.data.faces import london_split
    from mtclib.runs.saving import locate, read_model

    data, model = "grid" if held_out else "grid-unseen", mtclib.load(name)
    if held_out and model.history.get("data.held_out", 0) < HELD_OUT:
        raise SystemExit(f"{name} did not train with --set data.held_out={HELD_OUT}.")
    names = public_names(data)[-HELD_OUT:] if held_out else public_names(data)
    files = {Path(file).stem: public_file(data, file) for file in names}
    videos = {clip: mtclib.read_video(file) for clip, file in files.items()}
    sources, drivers = [*files] if held_out else SOURCES, [*files]
    if smiles:
        people = london_split("val" if held_out else "test")
        sources = [person.replace("_03", "_08") for person in people]
        for source in sources:
            videos[source] = mtclib.read_video(public_file("london", f"smiling/{source}.jpg"), 540)
    affines = {clip: framing(video) for clip, video in videos.items()}
    pairs = [(a, b) for a in sources for b in drivers if a.split("_")[0] != b.split("_")[0]]
    for a, b in pairs:
        with TemporaryDirectory() as work:
            photo, out = Path(work, "photo.png"), Path(work, "out.mp4")
            Image.fromarray(videos[a][0]).save(photo)
            mtclib.reenact_files(model, photo, files[b], out)
            warped = framed(mtclib.read_video(out), affines[a])
        source, driver = framed(videos[a][:1], affines[a]), framed(videos[b], affines[b])
        for method, output in (("warp", warped), ("flow", along_the_flow(source[0], driver))):
            (folder / method).mkdir(parents=True, exist_ok=True)
            np.savez(folder / method / f"{a}-{b}", source=source, driver=driver, output=output)
    manifest = {
        "data": data,
        "record": "lips" + "-smiles" * smiles,
        "model": Path(name).name,
        "checksum": read_model(locate(name))[1]["checksum"],
        "swaps": [f"{a}-{b}" for a, b in pairs],
    }
    (folder / "swaps.json").write_text(json.dumps(manifest), "utf-8")


def landmarks(video: Array) -> Array:
    """Each frame's mesh as complex pixels, ``(T, 478)``, or NaN. Frames are read one by one."""
    from mediapipe.python.solutions.face_mesh import FaceMesh

    points = np.full((len(video), 478), np.nan, complex)
    with FaceMesh(static_image_mode=True, refine_landmarks=True) as mesh:
        for row, frame in zip(points, video, strict=True):
            if faces := mesh.process(np.ascontiguousarray(frame)).multi_face_landmarks:
                row[:] = [SIZE * complex(p.x, p.y) for p in faces[0].landmark]
    return points


def movements(points: Array) -> dict[str, Array]:
    """Four signals in time, in units of the distance between the eyes' outer corners."""

    def apart(pair: tuple[int, int]) -> Array:
        return abs(points[:, pair[0]] - points[:, pair[1]])

    signals = {
        "opening": apart(LIPS),
        "width": apart(CORNERS),
        "blinks": sum(map(apart, LIDS)),
        "nodding": points[:, NOSE].imag,
    }
    return {name: signal / np.median(apart(EYE_TO_EYE)) for name, signal in signals.items()}


def resemblance(points: Array, other: Array) -> Array:
    """How alike each skull is to another, from 0 to 1, whatever its place, roll or size."""
    ours, theirs = (p[..., SKULL] - p[..., SKULL].mean(-1, keepdims=True) for p in (points, other))
    return abs(ours @ theirs.conj()) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs)


def edges(video: Array, points: Array) -> float:
    """The mean step in grey from one row to the next, within the box of the meshes."""
    rows, columns = (
        slice(max(int(axis.min()), 0), int(axis.max())) for axis in (points.imag, points.real)
    )
    return float(abs(np.diff(video[:, rows, columns].mean(3), axis=1)).mean())


def measures(videos: dict[str, Array], meshes: dict[str, Array]) -> dict[str, float]:
    """One swap's scores, from its ``source``, ``driver`` and ``output``.

    Timing is the correlation with the driver's signal, and range the ratio of their standard
    deviations. A frame has kept the face if its skull is more like the source's than the driver's.
    Of the frames in which the driver's lips are shut, ``shut`` is the share in which the output's
    are too, within twice the margin.
    """
    source, driver, output = (meshes[key] for key in ("source", "driver", "output"))
    found, both = np.isfinite(output).all(1), np.isfinite(output + driver).all(1)
    scores = {"found": found.mean()}
    if both.sum() >= 10:
        drawn, wanted = movements(output[both]), movements(driver[both])
        if wanted["blinks"].min() >= np.median(wanted["blinks"]) / 2:  # this driver never blinks
            del wanted["blinks"]
        for name, signal in wanted.items():
            scores[f"{name}/timing"] = np.corrcoef(drawn[name], signal)[0, 1]
            scores[f"{name}/range"] = drawn[name].std() / signal.std()
        if (shut := wanted["opening"] < SHUT).any():
            scores["shut"] = (drawn["opening"][shut] < 2 * SHUT).mean()
        own, other = (resemblance(output[both], person[0]) for person in (source, driver))
        scores["kept"] = (own > other).mean()
        sharp = edges(videos["output"], output[found])
        scores["sharpness"] = sharp / edges(videos["source"], source)
    return {name: round(float(value), 4) for name, value in scores.items()}


def mirror_timing(driver: Array, mesh: Array) -> dict[str, float]:
    """The timing of a perfect copy: how well a driver's mesh agrees with that of its mirror."""
    videos = {"source": driver[:1], "output": driver[:, :, ::-1]}
    meshes = {"source": mesh[:1], "driver": mesh, "output": landmarks(videos["output"])}
    return {name: x for name, x in measures(videos, meshes).items() if name.endswith("timing")}


def means(rows: list[dict[str, float]]) -> dict[str, float]:
    """Each score's mean over the rows that have it."""
    names = sorted(set().union(*rows))
    return {name: round(np.mean([row[name] for row in rows if name in row]), 4) for name in names}


def score(folder: Path) -> dict[str, Any]:
    """The record: the manifest, each method's mean ``scores``, and those of ``each`` swap."""
    import mediapipe

    record, known = json.loads((folder / "swaps.json").read_text("utf-8")), {}
    record |= {"mediapipe": mediapipe.__version__, "scores": {}, "each": {}}
    for method in METHODS:
        each = record["each"][method] = {}
        for pair in record["swaps"]:
            videos = dict(np.load(folder / method / f"{pair}.npz"))
            meshes = {"output": landmarks(videos["output"])}
            for part, clip in zip(("source", "driver"), pair.split("-"), strict=True):
                if (part, clip) not in known:
                    known[part, clip] = landmarks(videos[part])
                meshes[part] = known[part, clip]
            each[pair] = measures(videos, meshes)
        record["scores"][method] = means([*each.values()])
    drivers = {pair: pair.split("-")[1] for pair in record["swaps"]}
    files = {clip: folder / METHODS[0] / f"{pair}.npz" for pair, clip in drivers.items()}
    mirrors = {
        clip: mirror_timing(np.load(file)["driver"], known["driver", clip])
        for clip, file in files.items()
    }
    record["scores"]["mirror"] = means([mirrors[clip] for clip in drivers.values()])
    return record


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.lips",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    steps = parser.add_subparsers(dest="step", required=True)
    first = steps.add_parser("swap", help="make the swaps")
    second = steps.add_parser("score", help="score them into FOLDER/lips.json")
    for step in (first, second):
        step.add_argument("folder", type=Path)
    first.add_argument("--model", default="warp-grid", help="default: warp-grid")
    text = f"use the last {HELD_OUT} talkers of grid, to choose settings, in place of grid-unseen"
    first.add_argument("--held-out", action="store_true", help=text)
    second.add_argument("--ship", action="store_true", help="replace the package's record")
    first.add_argument("--smiles", action="store_true", help="take smiles as the sources")
    args = parser.parse_args()
    if args.step == "swap":
        return swap(args.folder, args.model, args.held_out, args.smiles)
    record = score(args.folder)
    if args.ship and record["data"] != "grid-unseen":
        raise SystemExit("These swaps are for choosing settings, and are not the package's record.")
    target = RECORD.with_stem(record.pop("record"))
    for path in [args.folder / RECORD.name] + [target] * args.ship:
        path.write_text(json.dumps(record, indent=1) + "\n", "utf-8")
    scores = record["scores"]
    print(f"{len(record['swaps'])} swaps".ljust(16), *(f"{method:>6}" for method in scores))
    for name in scores["warp"]:
        print(f"{name:<16}", *(f"{row.get(name, np.nan):6.2f}" for row in scores.values()))


if __name__ == "__main__":
    main()
