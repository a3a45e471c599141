"""Files of every format version open whole, and their chains go on."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from examples import CHECKPOINTS, EXAMPLES, FILES, NEW, PRESENT, TABLE, answers, example, write_checkpoint
from helpers import quietly, tiered

import porbnet_stan as pn
from porbnet_stan.storage import netcdf

VERSIONS = sorted(folder.name for folder in FILES.iterdir())
KEPT = [file.relative_to(FILES) for file in sorted(FILES.glob("version-*/*.nc"))]
KEPT_CHECKPOINTS = [file.relative_to(FILES) for file in sorted(FILES.glob("version-*/checkpoints/*.nc"))]
KEPT_SEED = 1  # with which the kept checkpoints were begun
# Whose keys are the names of options, parameters or statistics, and not of the format.
OPEN = ("options", "known", "details", "versions", "statistics", "steps", "generator", "pending", "latent")
SURROGATE = ("f", "slope", "curvature", "log_curvature", "sweeps")


def assert_answers(fit, expected):
    found = answers(fit)
    np.testing.assert_allclose(found["numbers"], expected["numbers"], rtol=1e-6, atol=1e-9, equal_nan=False)
    assert found["words"] == expected["words"]


def test_every_kind_has_a_kept_file_and_every_version_a_way_to_the_present():
    assert {f"version-{number + 1}" for number in range(netcdf.FORMAT_VERSION)} == {
        each.split(".")[0] for each in VERSIONS
    }
    assert {file.stem for file in FILES.rglob("*.nc")} == {*EXAMPLES, *CHECKPOINTS}
    assert {file.stem for file in PRESENT.glob("*.nc")} == set(NEW)
    assert set(netcdf.MIGRATIONS) == set(range(2, netcdf.FORMAT_VERSION))
    assert set(netcdf.SAMPLER_MIGRATIONS) == set(range(3, netcdf.SAMPLER_VERSION))


@pytest.mark.parametrize("file", KEPT, ids=str)
def test_a_kept_file_gives_the_answers_that_it_gave_and_saves_again(file, tmp_path):
    fit = pn.load(FILES / file)
    expected = json.loads((FILES / file).with_name("answers.json").read_text())[file.stem]
    assert_answers(fit, expected)
    fit.save(tmp_path / "again.nc")
    assert_answers(again := pn.load(tmp_path / "again.nc"), expected)
    assert (type(again), repr(again.model)) == (type(fit), repr(fit.model))


@pytest.mark.parametrize("file", tiered(KEPT))
def test_a_kept_files_chains_go_on(file):
    fit = pn.load(FILES / file)
    if "r_hat" not in fit.summary():
        with pytest.raises(TypeError, match="Markov chains"):
            pn.extend(fit)
        return
    before = fit.sample_function(TABLE).values
    after = quietly(pn.extend, fit, draws=3, cores=1, progress=False).sample_function(TABLE).values
    assert after.shape[1] == before.shape[1] + 3
    assert np.isfinite(after).all()
    assert np.all(np.diff(after[:, -4:], axis=1).any(axis=(1, 2)))
    if isinstance(fit, pn.PoRBNetFit):  # the others run again from their seed, which another processor rounds otherwise
        np.testing.assert_allclose(after[:, :-3], before, atol=1e-12, equal_nan=False)


@pytest.mark.parametrize("file", KEPT_CHECKPOINTS, ids=str)
def test_a_kept_checkpoint_resumes_for_its_own_call_alone(file, tmp_path):
    call, _ = CHECKPOINTS[file.stem]
    path = shutil.copy(FILES / file, tmp_path)
    with pytest.raises(ValueError, match="differs in its seed"):
        call(checkpoint=path, seed=KEPT_SEED + 1)
    resumed = call(checkpoint=path, seed=KEPT_SEED)
    assert (resumed.complete, resumed.sample_function(TABLE).sizes["draw"]) == (True, 4)
    assert answers(pn.load(path)) == answers(resumed)


@pytest.mark.parametrize("version", sorted({file.parts[0] for file in KEPT_CHECKPOINTS}))
def test_a_kept_checkpoint_from_sampling_opens_and_can_be_finished(version):
    cut = pn.load(FILES / version / "checkpoints" / "in-sampling.nc")
    assert (cut.complete, cut.sample_function(TABLE).sizes["draw"]) == (False, 2)
    whole = quietly(pn.extend, cut, cores=1, progress=False)
    assert (whole.complete, whole.sample_function(TABLE).sizes["draw"]) == (True, 4)


def layout(part, path=""):
    """The keys of a record, each with its place, and with the number of dimensions if it holds an array."""
    if isinstance(part, dict):
        # A release may add an option. A fit that has no review, or a chain that has no surrogate, makes its own.
        keys = [key for key in part if not path.endswith(".options") and key != "review"]
        keys = [key for key in keys if not (path.endswith(".latent") and key in SURROGATE)]
        return {path}.union(*(layout(part[key], f"{path}.{key}") for key in keys))
    if isinstance(part, list):
        return {path}.union(*(layout(each, path) for each in part))
    return {f"{path} {part.ndim}" if isinstance(part, np.ndarray) else path}


@pytest.mark.parametrize("name", tiered([*EXAMPLES, *CHECKPOINTS]))
def test_what_is_written_has_the_layout_of_every_kept_file_once_that_is_migrated(name, tmp_path):
    """A change that fails this needs a new version."""
    if name in EXAMPLES:
        example(name).save(tmp_path / "fit.nc")
    else:
        write_checkpoint(*CHECKPOINTS[name], tmp_path / "fit.nc")
    written, kept = layout(netcdf.read_file(tmp_path / "fit.nc")._asdict()), list(FILES.rglob(f"{name}.nc"))
    assert [layout(netcdf.read_file(file)._asdict()) ^ written for file in kept] == [set()] * max(len(kept), 1)


def test_the_manual_names_every_key_of_the_format():
    manual = set(
        re.findall(r"\w+", " ".join(re.findall(r"`[^`]*`", Path(FILES.parents[2], "docs/format.md").read_text())))
    )
    places = set().union(*(layout(netcdf.read_file(file)._asdict()) for file in FILES.rglob("*.nc")))
    keys = [place.split(" ")[0].split(".")[2:] for place in places]
    assert {each[-1] for each in keys if each and not set(each[:-1]) & set(OPEN)} - manual == set()
