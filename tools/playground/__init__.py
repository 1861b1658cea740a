"""A Sphinx extension: put the playground's runtime, models and samples beside its scripts.

The page is ``book/playground.md``, and its scripts are in ``book/_static/playground/``. The build
exports the models, renders the samples and the swaps of expressions, fetches the pinned runtime
with ``npm``, and copies the face cascade from the installed OpenCV. The scripts only find, cut and
paste faces, and render them from the model's maps, which ONNX Runtime does slowly.
``mtclib/portrait/live_graph.py`` traces all else from ``Warp`` and ``Head``, so those must not
branch on a tensor.
"""

import json
import shutil
import sys
from pathlib import Path

from sphinx.application import Sphinx

from . import cascade, export, portrait, puppets, runtime, swaps

WASM = "onnxruntime-web/ort-wasm-simd-threaded.wasm"


def install(app: Sphinx, failure: Exception | None) -> None:
    if failure or app.builder.format != "html":
        return
    folder = Path(app.outdir) / "_static/playground"
    try:
        runtime.fetch(folder)
    except runtime.MissingRuntimeError as error:
        # A Sphinx warning would fail the build, which is whole without the runtime.
        print(f"The playground will only show a recording. {error}", file=sys.stderr)
        manifest = None
    else:
        made = export.exported()
        shutil.copytree(made, folder, dirs_exist_ok=True)
        names = [WASM, cascade.write(folder), *sorted(path.name for path in made.iterdir())]
        manifest = {
            "files": {name: (folder / name).stat().st_size for name in names},
            "models": export.MODELS,
            "puppets": puppets.parts(),
            "swaps": swaps.described(),
            "portrait": portrait.described(made),
        }
    (folder / "manifest.json").write_text(json.dumps(manifest, separators=",:"), "utf-8")


def setup(app: Sphinx) -> None:
    app.connect("build-finished", install)
