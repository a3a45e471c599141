import os
import subprocess
import sys

import arviz as az
import h5netcdf
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from examples import EXAMPLES, TABLE, answers, example
from helpers import quietly, tiered

import porbnet_stan as pn
from porbnet_stan.numerics.machine_code import code_folder
from porbnet_stan.storage import netcdf


@pytest.fixture
def path(tmp_path):
    example("variational").save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


@pytest.mark.parametrize("name", tiered(EXAMPLES))
def test_every_kind_of_fit_comes_back_the_same(name, tmp_path):
    fit = example(name)
    fit.save(tmp_path / "a fit.nc")
    loaded = pn.load(str(tmp_path / "a fit.nc"))
    assert answers(loaded) == answers(fit)
    assert (type(loaded), repr(loaded), loaded.ensemble.run.seconds) == (
        type(fit),
        repr(fit),
        fit.ensemble.run.seconds,
    )
    assert loaded.model == fit.model or "FixedIntensity" in repr(fit.model)
    assert os.listdir(tmp_path) == ["a fit.nc"]
    xr.testing.assert_allclose(
        az.from_netcdf(tmp_path / "a fit.nc")["posterior"]["f"], fit.to_arviz()["posterior"]["f"]
    )
    if isinstance(fit, pn.PoRBNetFit) and "r_hat" in fit.summary():
        longer, again = (quietly(pn.extend, each, draws=3, cores=1, progress=False) for each in (fit, loaded))
        assert answers(again) == answers(longer)


def test_a_loaded_fit_keeps_its_ranking_and_can_be_refitted(path):
    pd.testing.assert_frame_equal(pn.load(path).ranking, example("variational").ranking)
    example("dates").save(path)
    scores = [pn.compare({"a": fit}, folds=2)["elpd_kfold"].item() for fit in (example("dates"), pn.load(path))]
    assert np.isfinite(scores).all()
    lengths = [
        fit.model.sample_prior(TABLE[["when", "n"]], draws=1).sample_lengthscale(TABLE)
        for fit in (example("dates"), pn.load(path))
    ]
    np.testing.assert_allclose(lengths[0].values / lengths[1].values, 1, rtol=1e-6)


def test_loading_and_predicting_need_no_stan(tmp_path):
    (fit := example("student")).save(tmp_path / "fit.nc")
    script = (
        "import sys; sys.modules['cmdstanpy'] = None; import porbnet_stan as pn\n"
        "print(repr(pn.load('fit.nc').predict([1.0], terms='smooth')['mean'].item()))"
    )
    environment = os.environ | {"CMDSTAN": str(tmp_path), "PORBNET_STAN_CACHE": str(tmp_path / "cache")}
    environment["NUMBA_CACHE_DIR"] = str(code_folder().parent)
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, check=True
    )
    assert float(result.stdout) == fit.predict([1.0], terms="smooth")["mean"].item()
    assert not (tmp_path / "cache").exists()


def test_arviz_finds_loo_in_a_small_file(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    assert str(az.loo(az.from_netcdf(tmp_path / "fit.nc"))) == str(az.loo(fit.to_arviz()))


@pytest.mark.parametrize("share", [0, 0.0001, 0.01, 0.5, 0.999])
def test_a_truncated_file_is_refused(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=r"fit.nc is truncated or damaged"):
        pn.load(path)


def test_a_changed_byte_is_noticed(path):
    with h5py.File(path) as file:
        offset = file["porbnet_stan/draws.terms.0.weights"].id.get_offset()
    content = bytearray(path.read_bytes())
    content[offset + 3] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        pn.load(path)


def test_foreign_and_newer_files_are_told_apart(path):
    with h5netcdf.File(path, "a") as file:
        file.attrs["porbnet_stan_format_version"] = 99
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade"):
        pn.load(path)
    xr.Dataset({"a": 1}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(ValueError, match="not one that porbnet-stan saved"):
        pn.load(path)
    path.write_text("x,y\n1,2\n")
    with pytest.raises(ValueError, match="not a saved fit"):
        pn.load(path)
    with pytest.raises(FileNotFoundError):
        pn.load(path.with_name("none.nc"))


def test_a_kind_from_a_later_release_is_no_damage(path):
    contents = netcdf.read_file(path)
    contents.fit["terms"][0]["kind"] = "wavelet"
    netcdf.write_file(path, contents, {})
    with pytest.raises(ValueError, match=r"holds a wavelet, which this release does not know. Upgrade"):
        pn.load(path)


def test_a_later_samplers_state_costs_only_the_means_to_extend(path):
    example("student").save(path)
    with h5netcdf.File(path, "a") as file:
        file["porbnet_stan_sampler"].attrs["version"] = 99
    assert answers(pn.load(path)) == answers(example("student"))
    for go_on in (lambda: pn.extend(pn.load(path)), lambda: EXAMPLES["student"](checkpoint=path)):
        with pytest.raises(ValueError, match=r"later release's sampler. Upgrade"):
            go_on()


def test_an_option_that_an_older_file_lacks_takes_its_default(path):
    contents = netcdf.read_file(path)
    del contents.fit["model"]["options"]["standardize"]
    netcdf.write_file(path, contents, {})
    assert pn.load(path).model == example("variational").model


def test_a_path_that_cannot_hold_a_file_is_named(path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        example("ridge").save(path.parent / "no" / "fit.nc")
    with pytest.raises(ValueError, match="a folder, not a file"):
        example("ridge").save(path.parent)
