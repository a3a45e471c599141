import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from examples import TABLE
from helpers import X, Y, assert_same, assert_same_table, quick_fit, quietly, small_model
from seeds import seeded
from threadpoolctl import threadpool_info, threadpool_limits

import porbnet_stan as pn
from porbnet_stan.numerics.machine_code import code_folder
from porbnet_stan.stan.build import SOURCES, build
from porbnet_stan.stan.engines import load_engine
from porbnet_stan.stan.toolchain import find_toolchain

SHORT = {"chains": 2, "warmup": 10, "draws": 10, "seed": seeded(1), "progress": False}
SITES = pd.concat([TABLE.assign(site="b"), TABLE.assign(site="a", y=100 + TABLE["y"]), TABLE.assign(site="c")])
MODEL = pn.PoRBNet(intensity=pn.ConstantIntensity())


def groups(data=SITES, by="site", **options):
    options = SHORT | ({} if "executor" in options else {"cores": 1}) | options
    return quietly(pn.fit_groups, MODEL, "x", "y", data=data, by=by, **options)


def folds(model=MODEL, data=TABLE, **options):
    options = SHORT | {"folds": 3} | ({} if "executor" in options else {"cores": 1}) | options
    return quietly(pn.cross_validate, model, "x", "y", data=data, **options)


def draws(fit):
    return fit.sample_function([0.5, 1.0]).values


def test_each_group_gets_its_own_curve_and_its_own_random_numbers():
    fits = groups()
    assert list(fits) == ["a", "b", "c"]
    assert draws(fits["a"]).mean() == pytest.approx(draws(fits["b"]).mean() + 100, abs=1)
    assert not np.array_equal(draws(fits["b"]), draws(fits["c"]))
    assert_same(draws(groups(SITES[SITES["site"] == "c"], by=["site"])["c",]), draws(fits["c"]))


def test_a_failed_group_does_not_lose_the_others():
    with pytest.warns(UserWarning, match=r"no fit for the groups \['a'\].*is constant"):
        fits = groups(SITES.assign(y=SITES["y"].clip(upper=50)))
    assert (list(fits), list(fits.errors), "a" in fits) == (["b", "c"], ["a"], False)
    assert "Fits for 2 of 3 groups" in repr(fits)
    with pytest.raises(KeyError, match="is constant"):
        fits["a"]


def test_ctrl_c_keeps_the_groups_so_far(monkeypatch):
    def fit_group(model, x, y, rows, options, like):
        if rows["site"].iloc[0] == "b":
            raise KeyboardInterrupt
        return model.fit(x, y, data=rows, **options)

    monkeypatch.setattr("porbnet_stan.workflows.groups._fit_group", fit_group)
    with pytest.warns(UserWarning, match="interrupted"):
        fits = groups()
    assert (list(fits), list(fits.errors)) == (["a"], ["b", "c"])


def test_rows_with_no_group_are_not_lost_in_silence():
    table = SITES.assign(site=SITES["site"].replace("c", None))
    with pytest.raises(ValueError, match=r"'site'\) has 12 missing"):
        groups(table)
    assert list(groups(table, missing="drop")) == ["a", "b"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: groups(SITES.drop(columns="y")), "no column 'y'"),
        (lambda: groups(by="place"), "no column 'place'"),
        (lambda: groups(checkpoint="run.nc"), "checkpoint= is not an option here"),
        (lambda: groups(executor=4), "executor must be"),
        (lambda: folds(pn.PoRBNet), "model must be a model"),
        (lambda: folds(folds=13), "folds must be at most"),
        (lambda: folds(split="time"), "split must be"),
        (lambda: folds(data=TABLE.assign(x=TABLE["x"] > 2.5), split="blocked"), "too many ties"),
        (lambda: quick_fit(MODEL, X, Y, executor=ThreadPoolExecutor()), "cores or executor"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize("split", ["random", "blocked"])
def test_each_row_is_scored_by_a_fit_that_has_not_seen_it(split):
    table = TABLE.set_axis(list("abcdefghijkl")).sample(frac=1, random_state=seeded(0))
    model = pn.RidgeRBFNet(lengthscale=1.0, penalty=0.1)
    scores = pn.cross_validate(model, "x", "y", data=table, folds=3, split=split, seed=seeded(1))
    assert scores.index.equals(table.index)
    assert scores["fold"].value_counts().tolist() == [4, 4, 4]
    assert scores["fold"][table["x"].sort_values().index].is_monotonic_increasing == (split == "blocked")
    for _, held in table.groupby(scores["fold"]):
        fit = model.fit("x", "y", data=table.drop(held.index))
        expected = fit.predict(held, kind="observation").join(fit.log_predictive_density(held, "y"))
        assert_same_table(scores.loc[held.index, expected.columns], expected)


def test_a_block_at_an_end_is_predicted_and_failures_to_converge_are_told():
    table = TABLE.assign(only=["once", *["often"] * 11], y=TABLE["y"].mask(TABLE.index == 5))
    options = SHORT | {"data": table, "folds": 2, "split": "blocked", "missing": "drop", "cores": 1}
    with pytest.warns(pn.ConvergenceWarning, match="2 of 2 folds") as caught:
        scores = pn.cross_validate(pn.PoRBNet(linear=["only"]), "when", "y", **options)
    assert (len(caught), len(scores), 5 in scores.index) == (1, 11, False)
    assert np.isfinite(scores["log_predictive_density"]).all()


def assert_same_as_serial(executor):
    model = small_model("fixed")
    serial, shared = quick_fit(model, X, Y, chains=3), quick_fit(model, X, Y, chains=3, cores=None, executor=executor)
    assert_same(draws(shared), draws(serial))
    serial, shared = groups(), groups(executor=executor)
    assert_same([*map(draws, shared.values())], [*map(draws, serial.values())])
    assert_same_table(folds(executor=executor), folds(), check_exact=True)


@pytest.mark.slow
def test_threads_give_the_serial_draws_and_leave_blas_as_it_was():
    quick_fit(MODEL, X, Y)
    with threadpool_limits(2):
        before = threadpool_info()
        with ThreadPoolExecutor(3) as executor:
            assert_same_as_serial(executor)
        assert threadpool_info() == before


def dask_client(environments):
    """A cluster on the loopback interface, with one worker process for each environment."""
    from distributed import Client, Nanny, Scheduler, SpecCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    workers = {
        number: {"cls": Nanny, "options": {"nthreads": 2, "env": environment, **local}}
        for number, environment in enumerate(environments)
    }
    cluster = SpecCluster(workers, {"cls": Scheduler, "options": {"port": 0, "dashboard": False, **local}})
    return cluster, Client(cluster)


@pytest.mark.slow
@pytest.mark.longest
def test_a_dask_cluster_gives_the_serial_draws_and_each_worker_has_its_own_stan(tmp_path):
    built, caches = build(SOURCES / "collapsed.stan", "resident"), [tmp_path / "first", tmp_path / "second"]
    for cache in caches:
        cache.mkdir()
        (cache / built.name).write_bytes(built.read_bytes())
    shared = {"CMDSTAN": str(find_toolchain().cmdstan), "PYTHONPATH": os.pathsep.join(sys.path)}
    shared["NUMBA_CACHE_DIR"] = str(code_folder().parent)
    cluster, client = dask_client([shared | {"PORBNET_STAN_CACHE": str(cache)} for cache in caches])
    with cluster, client:
        assert_same_as_serial(client.get_executor())
        for address in client.scheduler_info()["workers"]:
            quick_fit(MODEL, X, Y, cores=None, executor=client.get_executor(workers=[address], pure=False))
        with pytest.raises(TypeError, match="get_executor"):
            groups(executor=client)
        loaded = client.run(lambda: load_engine(SOURCES / "collapsed.stan", "resident")._library._name)
    assert sorted(loaded.values()) == [str(cache / built.name) for cache in caches]
    assert [len(list(cache.glob("collapsed-*.so"))) for cache in caches] == [1, 1]


def test_the_package_imports_without_its_extras():
    block = "import sys; sys.modules.update(dict.fromkeys(['sklearn', 'distributed', 'polars']))"
    script = f"{block}; import porbnet_stan; print('imported'); import porbnet_stan.sklearn"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "imported\n"
    assert "Install porbnet-stan[sklearn]" in result.stderr
