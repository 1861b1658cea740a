"""Run notebooks in an empty folder and save their outputs, without anything of this machine."""

import sys
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

for path in sys.argv[1:]:
    notebook = nbformat.read(path, 4)
    with TemporaryDirectory() as folder:
        options = {"record_timing": False, "store_widget_state": False, "coalesce_streams": True}
        NotebookClient(notebook, **options).execute(cwd=folder)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            # stderr names the device, and holds the progress bars.
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            if {"hide-cell", "hide-input"} & set(cell.metadata.get("tags", ())):
                # The tags fold a cell on the site. JupyterLab and Colab each have their own mark.
                cell.metadata.update(jupyter={"source_hidden": True}, cellView="form")
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    nbformat.write(notebook, path)
    print("Saved", path)
