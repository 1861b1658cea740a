"""A Sphinx extension: put the playground's runtime, models and puppets beside its scripts."""

import json
import shutil
import sys
from pathlib import Path

from sphinx.application import Sphinx

from . import export, puppets, runtime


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
        shutil.copytree(export.exported(), folder, dirs_exist_ok=True)
        manifest = {"models": export.MODELS, "puppets": puppets.parts()}
    (folder / "manifest.json").write_text(json.dumps(manifest, separators=",:"), "utf-8")


def setup(app: Sphinx) -> None:
    app.connect("build-finished", install)
