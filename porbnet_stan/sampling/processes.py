"""Worker processes that never outlive their run, and a Ctrl-C that waits for a safe moment."""

import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

import loky


def count_workers(cores: int | None, tasks: int) -> int:
    """The number of processes to use for the tasks.

    It is one in a daemon, such as a worker of Dask or of a multiprocessing pool, which may not start processes.
    """
    return 1 if multiprocessing.current_process().daemon else min(cores or loky.cpu_count(), tasks)


@contextmanager
def worker_pool(workers: int) -> Iterator[Executor]:
    """Open a pool of loky workers that are killed on exit.

    Unlike multiprocessing's workers, they do not import the user's script again.
    """
    # The workers' temporary files go in one folder, since a worker that is killed cannot remove its own.
    with tempfile.TemporaryDirectory(prefix="porbnet-stan-", ignore_cleanup_errors=True) as folder:
        pool = loky.ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(os.getpid(), folder))
        try:
            yield pool
        finally:
            pool.shutdown(kill_workers=True)


@contextmanager
def deferred_interrupt() -> Iterator[Callable[[], None]]:
    """Hold back Ctrl-C, and yield a function that raises KeyboardInterrupt if it has been pressed.

    A second press raises at once. The first waits because an exception within compiled code can surface as a
    SystemError, and one between two updates would leave a chain out of step with its draws.
    """
    pressed = False

    def handle(*_: object) -> None:
        nonlocal pressed
        check()
        pressed = True

    def check() -> None:
        if pressed:
            raise KeyboardInterrupt

    in_main = threading.current_thread() is threading.main_thread()
    if ours := in_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, handle)
    try:
        yield check
    except Exception:
        check()  # a terminal sends Ctrl-C to Stan's processes too, and then their failure is no error
        raise
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
    check()


def _start_worker(parent: int, folder: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = folder

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    # Windows gives an orphan no new parent, and a virtual environment there puts a launcher in between.
    if os.name == "posix":
        threading.Thread(target=leave_with_parent, daemon=True).start()
