"""Run a long external command."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import Any


def run_tool(command: Sequence[Any], **options: Any) -> subprocess.CompletedProcess[str]:
    """Run a command and capture its output.

    If Python is interrupted, the command is killed along with every process that it has started.
    """
    options |= {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, errors="replace", start_new_session=True, **options) as process:
        try:
            output, errors = process.communicate()
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
            raise
    return subprocess.CompletedProcess(command, process.returncode, output, errors)
