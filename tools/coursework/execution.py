"""Runs a student's notebook, so that one bad cell costs only the marks that depend on it."""

import logging
import os
import subprocess
import tempfile
from typing import Any

from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_output
from nbgrader.preprocessors import Execute, LimitOutput

# IPython's exit() stops the kernel a moment later, and some innocent cell would get the blame.
# Plain tracebacks are shorter, and quicker to make.
PRELUDE = "from sys import exit, exit as quit\n%xmode Plain"
LOG = logging.getLogger(__name__)
LOG.addHandler(logging.NullHandler())
LOG.propagate = False


class Runner(Execute):
    """nbgrader's runner, which here passes over the cells that have killed a kernel."""

    def __init__(self, fatal: set[int], seconds: int, folder: str):
        super().__init__(kernel_name="python3", timeout=seconds, record_timing=False, log=LOG)
        self.fatal, self.folder, self.running = fatal, folder, 0

    def create_kernel_manager(self) -> Any:
        manager = super().create_kernel_manager()
        if os.name == "posix":  # a private socket, where TCP would be open to other users
            manager.transport, manager.ip = "ipc", os.path.join(self.folder, ".k")
        return manager

    def setup_kernel(self, **options: Any) -> Any:
        # A kernel that is stopped in mid-cell complains at length, to the marker's terminal.
        return super().setup_kernel(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)

    def preprocess_cell(self, cell: NotebookNode, resources: Any, index: int) -> Any:
        self.running = index
        if index not in self.fatal:
            return super().preprocess_cell(cell, resources, index)
        message = "This cell killed Python or could not be stopped. The rest was run without it."
        cell.outputs = [new_output("error", ename="KernelLost", evalue="", traceback=[message])]
        return cell, resources


def run(notebook: NotebookNode, seconds: int) -> list[str]:
    """Execute ``notebook`` in place, in an empty folder, and return notes on what went wrong."""
    notebook.cells.insert(0, new_code_cell(PRELUDE))
    fatal: set[int] = set()
    while True:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            runner = Runner(fatal, seconds, folder)
            try:
                runner.preprocess(notebook, {"metadata": {"path": folder}})
                break
            except (CellTimeoutError, DeadKernelError):
                if runner.running == 0:
                    raise OSError("A Python kernel could not be started.") from None
                fatal.add(runner.running)
    del notebook.cells[0]
    LimitOutput().preprocess(notebook, {})
    errors = {out.get("ename") for cell in notebook.cells for out in cell.get("outputs", [])}
    notes = {
        "CellTimeoutError": f"a cell was stopped after {seconds} s",
        "KernelLost": "a cell killed Python or could not be stopped, and was left out",
    }
    return [note for error, note in notes.items() if error in errors]
