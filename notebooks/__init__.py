"""The notebooks, and how to run one from top to bottom."""

import os
import re
from pathlib import Path

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

NOTEBOOKS = sorted(Path(__file__).parent.glob("*.ipynb"))
_COMPILING = re.compile(r"ewa-pymc is compiling .*\n")  # no warning, and only on a first run


def execute(path: Path) -> nbformat.NotebookNode:
    """The notebook with fresh outputs. The file is left as it is. A warning is an error."""
    notebook = nbformat.read(path, as_version=4)
    # With no folder to search, the only kernel is this interpreter's.
    kernel = AsyncKernelManager(
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), transport_encryption="auto"
    )
    client = NotebookClient(notebook, kernel, record_timing=False, coalesce_streams=True)
    client.execute(cwd=path.parent, env=os.environ | {"MPLBACKEND": "inline"}, cleanup_kc=True)
    for cell in notebook.cells:
        for output in list(cell.get("outputs", ())):
            if output.get("name") != "stderr":
                continue
            if not _COMPILING.fullmatch(output.text):
                raise RuntimeError(f"{path.name} warned:\n{output.text}")
            cell.outputs.remove(output)
    return notebook
