"""A Sphinx extension: the buttons that take a notebook away, to Colab or as a file.

Colab's appear only when ``COLAB_BRANCH`` is set, as the Pages workflow does. That workflow pushes
the copies, written to ``_build/colab``, to the branch that the buttons name.
"""

import os
import posixpath
import re
from pathlib import Path

import nbformat
from docutils import nodes
from sphinx.application import Sphinx

# These train video networks. The others would only use up a reader's ration of GPU time.
ON_A_GPU = ("book/05-training", "book/09-training-the-flow", "book/14-your-own-videos")
LINK = re.compile(r"(?<=\]\()([\w./-]+)\.(ipynb|md)(?:#([^)\s]+))?(?=\))")


def repository_url() -> str:
    return f"https://github.com/{os.environ['GITHUB_REPOSITORY']}"


def colab_url(page: str) -> str:
    repository, branch = os.environ["GITHUB_REPOSITORY"], os.environ["COLAB_BRANCH"]
    name = page.removeprefix("book/")
    return f"https://colab.research.google.com/github/{repository}/blob/{branch}/{name}.ipynb"


def site_url(page: str) -> str:
    """GitHub redirects from this address if the site has a domain of its own."""
    owner, name = os.environ["GITHUB_REPOSITORY"].split("/")
    host = f"{owner.lower()}.github.io"
    return f"https://{host}/{'' if name.lower() == host else f'{name}/'}{page}.html"


def write_copy(app: Sphinx, page: str) -> None:
    """Copy a notebook so that it installs mtclib at the commit being built. Relative links
    mean nothing in Colab, so they lead to other copies or to the site."""

    def absolute(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(page), link[1]))
        if link[2] == "ipynb" and not link[3]:
            return colab_url(target)
        heading = app.env.metadata[target].get("myst_slugs", {}).get(link[3])
        return site_url(target) + (f"#{heading[1]}" if heading else "")

    notebook = nbformat.read(app.env.doc2path(page), 4)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = LINK.sub(absolute, cell.source)
    package = f"mtclib[notebook] @ git+{repository_url()}@{os.environ['GITHUB_SHA']}"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(f'%pip install --quiet "{package}"'))
    if page in ON_A_GPU:
        notebook.metadata.update(accelerator="GPU", colab={"gpuType": "T4"})
    path = Path(app.outdir).parent / "colab" / f"{page.removeprefix('book/')}.ipynb"
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)


def add_buttons(app: Sphinx, doctree: nodes.document, page: str) -> None:
    published, buttons = os.environ.get("COLAB_BRANCH"), {}
    if str(app.env.doc2path(page)).endswith(".ipynb"):
        if page.startswith("book/assignments/"):
            buttons["Download this notebook"] = f'href="../../_sources/{page}.ipynb" download'
        if published:
            write_copy(app, page)
            buttons["Open in Colab"] = f'href="{colab_url(page)}"'
    elif published and page == app.config.root_doc:
        buttons["The repository on GitHub"] = f'href="{repository_url()}"'
    links = [f'<a class="sd-btn sd-btn-primary" {to}>{text}</a>' for text, to in buttons.items()]
    if links:
        row = nodes.raw("", f"<p>{' '.join(links)}</p>", format="html")
        next(doctree.findall(nodes.section)).insert(1, row)


def setup(app: Sphinx) -> None:
    app.connect("doctree-resolved", add_buttons)
