"""The notebooks, and how to run one from top to bottom."""

import os
from pathlib import Path

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

NOTEBOOKS = sorted(Path(__file__).parent.glob("*.ipynb"))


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
        for output in cell.get("outputs", ()):
            if output.get("name") == "stderr":
                raise RuntimeError(f"{path.name} warned:\n{output.text}")
    return notebook
