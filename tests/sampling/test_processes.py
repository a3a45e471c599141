"""Real scripts and a real notebook kernel, in awkward places, stopped in every way."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from helpers import assert_same, quick_fit, quietly
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.stan.build import SOURCES
from porbnet_stan.stan.cmdstan_runs import run_folder
from porbnet_stan.stan.toolchain import find_toolchain
from porbnet_stan.stan.tools import run_tool

DATA = [1, 2, 2, 4, 5], [1, 3, 2, 0, 1]
SCRIPT = """
import porbnet_stan as pn
from porbnet_stan.models import checkpoint
checkpoint.SECONDS_BETWEEN, checkpoint._MOST_TIME_SHARE = 0, 0.5
model = pn.PoRBNet(intensity=pn.ConstantIntensity())
fit = model.fit(*{data}, chains=2, cores=2, warmup=10, seed={seed}, progress=False, checkpoint="run.nc", **{options})
print("complete" if fit.complete else "incomplete")
"""


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.5)


def has_draws(path):
    with suppress(FileNotFoundError, ValueError):
        return pn.load(path)


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@contextmanager
def sampling(folder, **options):
    """A script that has begun to store draws. After it, none of its processes or temporary files may be left."""
    (temporary := folder / "temporary files").mkdir()
    (folder / "script.py").write_text(SCRIPT.format(data=DATA, seed=seeded(1), options={"draws": 10**6} | options))
    script = subprocess.Popen(
        [sys.executable, "script.py"],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(temporary)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job inherits one that is ignored
    )
    try:
        wait_for(lambda: script.poll() is not None or has_draws(folder / "run.nc"))
        assert script.poll() is None, script.stderr.read()
        children = psutil.Process(script.pid).children(recursive=True)
        yield script, [child for child in children if alive(child) and "LokyProcess" in " ".join(child.cmdline())]
        wait_for(lambda: not any(map(alive, children)), 30)
        assert not list(temporary.iterdir())
    finally:
        with suppress(ProcessLookupError):
            os.killpg(script.pid, signal.SIGKILL)
        script.communicate()


@pytest.mark.slow
@pytest.mark.parametrize(("send", "engine"), [(os.killpg, "resident"), (os.kill, "cmdstanpy")])
def test_ctrl_c_ends_a_parallel_run_with_its_draws(tmp_path, send, engine):
    with sampling(tmp_path, engine=engine) as (script, _):
        send(script.pid, signal.SIGINT)
        output, errors = script.communicate(timeout=60)
    assert (script.returncode, output, "Traceback" in errors) == (0, "incomplete\n", False)


@pytest.mark.slow
def test_a_killed_run_takes_its_workers_with_it_and_goes_on_to_the_same_draws(tmp_path):
    with sampling(tmp_path) as (script, workers):
        assert len(workers) == 1
        script.kill()
    fit = pn.load(tmp_path / "run.nc")
    longer = quietly(pn.extend, fit, draws=5, cores=1, progress=False).sample_function([3])
    whole = quick_fit(pn.PoRBNet(intensity=pn.ConstantIntensity()), *DATA, warmup=10, draws=longer.sizes["draw"])
    assert_same(longer, whole.sample_function([3]))


@pytest.mark.slow
def test_a_worker_that_dies_gives_an_error(tmp_path):
    with sampling(tmp_path) as (script, workers):
        workers[0].kill()
        _, errors = script.communicate(timeout=60)
    assert script.returncode == 1
    assert "StanError: A process that ran a chain has died" in errors


def test_an_interrupted_build_takes_its_compiler_with_it(tmp_path):
    def interrupt(*_):
        if (tmp_path / "pid").exists():
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    with pytest.raises(KeyboardInterrupt):
        run_tool(["sh", "-c", "sleep 100 & echo $! > new; mv new pid; wait"], cwd=tmp_path)
    signal.signal(signal.SIGALRM, previous)
    pid = int((tmp_path / "pid").read_text())
    wait_for(lambda: not psutil.pid_exists(pid) or not alive(psutil.Process(pid)), 10)


def test_an_interrupted_run_of_cmdstan_is_stopped_and_no_other_process_is():
    children = []

    def interrupted():
        with run_folder() as folder:
            command = [sys.executable, "-c", "import time; time.sleep(100)"]
            children.extend(subprocess.Popen([*command, output]) for output in (folder / "output.csv", "elsewhere"))
            wait_for(lambda: str(folder) in " ".join(psutil.Process(children[0].pid).cmdline()))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    running = [child.poll() is None for child in children]
    children[1].kill()
    assert running == [False, True]


@pytest.mark.calibration
@pytest.mark.longest
def test_two_first_runs_at_once_from_a_read_only_installation_with_a_space_in_the_home(tmp_path):
    home, site = tmp_path / "Ann O'Lee", tmp_path / "site packages"
    package = shutil.copytree(
        Path(pn.__file__).parent, site / "porbnet_stan", ignore=shutil.ignore_patterns("__pycache__")
    )
    shutil.copytree(SOURCES, package / "stan_models", dirs_exist_ok=True)
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()  # permissions would not stop root from making that folder
    before = {path: path.stat().st_mtime_ns for path in site.rglob("*")}
    (home / "tmp").mkdir(parents=True)
    environment = {"HOME": home, "TMPDIR": home / "tmp", "PYTHONPATH": site, "PORBNET_STAN_LINKS": tmp_path / "links"}
    # This CmdStan is made of links, and asks for threads. The unlink and the skip stop writes into the real one.
    real, skip = find_toolchain().cmdstan, shutil.ignore_patterns("main_threads.*")
    cmdstan = shutil.copytree(real.parent, tmp_path / "bin", copy_function=os.symlink, ignore=skip) / real.name
    (cmdstan / "make/local").unlink()
    (cmdstan / "make/local").write_text((real / "make/local").read_text() + "STAN_THREADS=true\n")
    environment |= {"PATH": os.environ["PATH"], "CMDSTAN": cmdstan, "STAN_THREADS": "true"}
    fit = f"pn.PoRBNet().fit(*{DATA}, cores=1, warmup=2, draws=2, seed={seeded(1)})"
    code = f"import porbnet_stan as pn; print(pn.__file__, {fit}.predict([3]))"
    code += f"; import concurrent.futures as f; f.ThreadPoolExecutor().submit(lambda: {fit}).result()"
    options = {"cwd": home, "env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    runs = [subprocess.Popen([sys.executable, "-c", code], **options) for _ in range(2)]
    (first, errors), (second, more) = (run.communicate() for run in runs)
    assert [run.returncode for run in runs] == [0, 0], errors + more
    assert first == second
    assert "NaN" not in first
    assert str(package) in first
    assert ((errors + more).count("compiling collapsed.stan"), "slower" in errors + more) == (1, False)
    assert {path: path.stat().st_mtime_ns for path in site.rglob("*")} == before
    assert not list((home / "tmp").iterdir())


@pytest.mark.slow
def test_a_notebook_fits_in_parallel_shows_the_fit_and_can_be_interrupted(tmp_path):
    from jupyter_client import KernelManager

    kernel = KernelManager(transport="ipc", ip=str(tmp_path / "k"), connection_file=str(tmp_path / "kernel.json"))
    kernel.start_kernel(cwd=str(tmp_path))
    client, shown = kernel.client(), []
    try:
        client.start_channels()
        client.wait_for_ready(120)
        client.execute(SCRIPT.format(data=DATA, seed=seeded(1), options={"draws": 10**6}))
        wait_for(lambda: has_draws(tmp_path / "run.nc"))
        kernel.interrupt_kernel()
        client.execute_interactive("fit", timeout=120, output_hook=shown.append)
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    (html,) = [each["content"]["data"]["text/html"] for each in shown if each["msg_type"] == "execute_result"]
    assert "<table>" in html
    assert "interrupted" in html
