from dataclasses import replace
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import (
    PAPERS_MODEL,
    assert_agree,
    assert_close,
    assert_same,
    assert_same_table,
    chain_mean,
    demonstration,
    independent_mean,
    papers_curve,
    present,
    quietly,
    tiered,
    z_score,
)
from scipy import stats
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.approximate import gaussian
from porbnet_stan.priors import Gamma, LogNormal

GRID = np.linspace(-3.5, 3.5, 8)


def rmse(fit):
    x = np.linspace(-4, 4, 200)
    return np.sqrt(np.mean((present(fit.predict(x))["mean"] - papers_curve(x)) ** 2))


@cache
def two_bumps():
    """A model, data that determine it well, and its variational predictions."""
    x = np.linspace(-4, 4, 120)
    y = np.random.default_rng(seeded(0)).normal(np.exp(-((x + 1.5) ** 2)) - np.exp(-((x - 1) ** 2)), 0.07)
    model = replace(PAPERS_MODEL, n_units=None, centers=[-1.3, 0.8], center_sd=0.5, lengthscale=1)
    return model, x, y, model.fit(x, y, seed=seeded(2)).predict(GRID[2:6])


@cache
def many_draws(method):
    return pn.FixedRBFNet(n_units=4).fit(*demonstration(0), method=method, draws=40_000, starts=2, seed=seeded(1))


def surface(rows=60):
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame({"east": rng.uniform(-2, 2, rows), "north": 1000 + 50 * rng.uniform(-2, 2, rows)})
    table["f"] = table.east * np.exp(-(table.east**2) - ((table.north - 1000) / 50) ** 2)
    return table.assign(height=rng.normal(table.f, 0.02))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.calibration) for seed in range(2, 6))])
def test_the_papers_demonstration(seed):
    fit = PAPERS_MODEL.fit(*demonstration(seed), seed=seeded(1))
    assert rmse(fit) < 0.06
    assert fit.summary().loc["noise_sd", "mean"] == pytest.approx(0.005**0.5, rel=0.3)


@pytest.mark.parametrize("method", tiered(["variational", "laplace", "nuts", "stan_laplace"]))
def test_with_centers_and_precisions_fixed_it_is_bayesian_linear_regression(method):
    (x, y), centers, widths = demonstration(0), np.array([-1.5, 0, 0.5, 2]), np.array([1, 0.8, 1.2, 1])
    options = {"lengthscale": widths, "parameter_precision": 0.7, "noise_precision": 30.0, "standardize": False}
    fit = pn.FixedRBFNet(centers=centers, center_sd=0, **options).fit(x, y, method=method, seed=seeded(1))

    design, at = (np.exp(-(((points[:, None] - centers) / widths) ** 2)) for points in (x, GRID))
    covariance = np.linalg.inv(0.7 * np.eye(4) + 30 * design.T @ design)
    mean, variance = at @ covariance @ design.T @ y * 30, np.diag(at @ covariance @ at.T)
    f = fit.sample_function(GRID).values
    assert_agree({i: z_score(chain_mean(f[..., i]), (mean[i], 0)) for i in range(8)})
    assert_agree({i: z_score(chain_mean((f[..., i] - mean[i]) ** 2), (variance[i], 0)) for i in range(8)})
    if method in ("variational", "laplace"):
        assert_close(fit.predict(GRID)[["mean", "sd"]].T, [mean, variance**0.5], atol=1e-6)
        assert_close(fit.predict(GRID, kind="observation")["sd"] ** 2, variance + 1 / 30, atol=1e-6)
    if method == "variational":
        evidence = stats.multivariate_normal(cov=design @ design.T / 0.7 + np.eye(40) / 30).logpdf(y)
        assert fit.evidence_bound == pytest.approx(evidence, abs=1e-6)
    if method != "nuts":
        assert fit.ensemble.approximation_k < 0.3


@pytest.mark.slow
def test_nuts_matches_importance_sampling_with_free_centers_in_two_dimensions():
    rng = np.random.default_rng(seeded(0))
    x, y, widths = rng.normal(size=(5, 2)), rng.normal(size=5), np.array([[1.0, 2.0], [1.5, 0.8]])
    anchors, alpha, beta = np.array([[0.5, 0], [-0.5, 1]]), Gamma(shape=6, rate=5), Gamma(shape=8, rate=4)
    options = {"parameter_precision": alpha, "noise_precision": beta, "standardize": False}
    fit = pn.FixedRBFNet(centers=anchors, lengthscale=widths, **options).fit(x, y, method="nuts", seed=seeded(1))

    alphas, betas = rng.gamma(6, 1 / 5, 200_000), rng.gamma(8, 1 / 4, 200_000)
    m = rng.normal(size=(200_000, 2, 3)) / np.sqrt(alphas)[:, None, None]
    centers, weights = anchors + m[..., :2], m[..., 2]
    f = np.sum(weights[:, None] * np.exp(-np.sum(((x[:, None] - centers[:, None]) / widths) ** 2, axis=3)), axis=2)
    shares = stats.norm(f, betas[:, None] ** -0.5).pdf(y).prod(axis=1)
    shares /= shares.sum()
    posterior = fit.to_arviz()["posterior"]
    pairs = {
        "alpha": (posterior["parameter_precision"], alphas),
        "noise": (posterior["noise_sd"], betas**-0.5),
        "center": (posterior["centers"][..., 1, 0], centers[:, 1, 0]),
        **{i: (fit.sample_function(x)[..., i], f[:, i]) for i in range(5)},
    }
    exact = {name: (shares @ v, np.linalg.norm(shares * (v - shares @ v))) for name, (_, v) in pairs.items()}
    assert_agree({name: z_score(chain_mean(draws), exact[name]) for name, (draws, _) in pairs.items()})


@pytest.mark.slow
@pytest.mark.parametrize("method", ["variational", "laplace", "nuts", "advi", "pathfinder", "stan_laplace"])
def test_every_method_finds_a_well_determined_posterior_and_offers_the_same_interface(method):
    model, x, y, reference = two_bumps()
    fit = model.fit(x, y, method=method, starts=2, seed=seeded(1))
    band = fit.predict(GRID[2:6])
    assert np.abs(present((band["mean"] - reference["mean"]) / reference["sd"])).max() < 1
    assert np.abs(present(np.log(band["sd"] / reference["sd"]))).max() < 0.7
    assert 0.8 < present(fit.log_predictive_density(x, y)).mean() < 1.5
    assert ("r_hat" in fit.summary()) == hasattr(fit.to_arviz(), "log_likelihood") == (method == "nuts")
    assert np.isfinite(fit.ensemble.approximation_k) == (method != "nuts")
    assert method in repr(fit)
    assert len(fit.plot().axes) == 1
    plt.close("all")
    assert_same(
        model.fit(x, y, method=method, starts=2, seed=seeded(1)).sample_function(GRID), fit.sample_function(GRID)
    )


@pytest.mark.parametrize("method", ["variational", "laplace"])
@pytest.mark.parametrize("kind", ["function", "observation"])
def test_analytic_predictions_agree_with_the_draws(method, kind):
    fit = many_draws(method)
    band = fit.predict(GRID[2:6], kind=kind)
    draws = fit.sample_function(GRID[2:6]) if kind == "function" else fit.sample_observations(GRID[2:6], seed=seeded(1))
    errors = draws.values[0] - band["mean"].to_numpy()
    assert_agree(dict(enumerate(z_score(independent_mean(errors), (0, 0)))))
    assert_agree(dict(enumerate(z_score(independent_mean(errors**2), (band["sd"] ** 2, 0)))))


@pytest.mark.slow
def test_results_and_the_bound_follow_the_users_units():
    x, y = demonstration(0)
    plain = pn.FixedRBFNet(n_units=3, lengthscale=1.1).fit(x, y, seed=seeded(1))
    other = pn.FixedRBFNet(n_units=3, lengthscale=110).fit(100 * x + 7, 1000 * y - 3, seed=seeded(1))
    assert other.evidence_bound == pytest.approx(plain.evidence_bound - 40 * np.log(1000), abs=1e-3)
    assert_close((other.predict(100 * GRID + 7)["mean"] + 3) / 1000, plain.predict(GRID)["mean"], atol=1e-3)


@pytest.mark.slow
def test_the_bound_ranks_numbers_of_units():
    x = np.linspace(-4, 4, 80)
    y = np.random.default_rng(seeded(0)).normal(sum(np.exp(-((x - at) ** 2) / 0.25) for at in (-2, 0, 2.5)), 0.05)
    fit = replace(PAPERS_MODEL, n_units=range(1, 6), lengthscale=0.5).fit(x, y, seed=seeded(1))
    assert fit.model.n_units == fit.ranking.index[0] == 3
    assert fit.ranking["evidence_bound"].is_monotonic_decreasing
    assert_close(fit.ranking.sort_index()["log_relabellings"], np.log([1, 2, 6, 24, 120]))
    assert (
        replace(PAPERS_MODEL, n_units=2, lengthscale=[1, 2]).fit(x, y, seed=seeded(1)).ranking["log_relabellings"][2]
        == 0
    )


@pytest.mark.slow
def test_chosen_widths_are_bounded_and_shared_by_the_methods():
    x, y = demonstration(0)
    y[5] += 1  # a free unit would shrink onto this row
    variational, laplace = (
        PAPERS_MODEL.fit(x, y, method=method, seed=seeded(1)).model for method in ("variational", "laplace")
    )
    assert variational == laplace
    assert min(laplace.lengthscale) == pytest.approx(np.ptp(x) / 2 * 6 / 40)
    assert max(present(laplace.lengthscale)) <= np.ptp(x) / 2 + 1e-9


def test_a_tighter_prior_pulls_centers_nearer_their_points():
    def distance(sd):
        fit = pn.FixedRBFNet(centers=[-2.0, 1.0], center_sd=sd, lengthscale=1).fit(*demonstration(0), seed=seeded(1))
        return np.abs(
            present(fit.to_arviz()["posterior"]["centers"]).mean(["chain", "draw"]).values[:, 0] - [-2, 1]
        ).sum()

    assert distance(0) < 1e-9 < distance(0.01) < 0.1 < distance(1.0)


def test_the_plug_in_is_the_network_at_the_mode():
    fit = PAPERS_MODEL.fit(*demonstration(0), method="laplace", seed=seeded(1))
    units = fit.plug_in.to_arviz()["posterior"]
    centers, weights = units["centers"].values.ravel(), units["weights"].values.ravel()
    band = fit.plug_in.predict(GRID)
    assert_close(band["mean"], np.exp(-(((GRID[:, None] - centers) / fit.model.lengthscale) ** 2)) @ weights)
    assert (band["sd"] == 0).all()
    assert np.abs(present(band["mean"] - fit.predict(GRID)["mean"])).max() > 1e-3
    with pytest.raises(AttributeError, match="variational"):
        _ = fit.evidence_bound


def test_a_bad_hessian_warns_and_fails_the_diagnosis(monkeypatch):
    right = gaussian.penalised_hessian
    monkeypatch.setattr(gaussian, "penalised_hessian", lambda *arguments: right(*arguments) - 50 * np.eye(12))
    with pytest.warns(pn.ConvergenceWarning, match="not positive definite"):
        fit = PAPERS_MODEL.fit(*demonstration(0), method="laplace", seed=seeded(1))
    assert not fit.diagnose().converged


@pytest.mark.slow
def test_laplace_says_when_its_assumed_noise_is_wrong(motorcycle):
    fit = quietly(pn.FixedRBFNet().fit, "times", "accel", data=motorcycle, method="laplace", seed=seeded(1))
    assert "noise_precision" in str(fit.diagnose())


@pytest.mark.slow
@pytest.mark.parametrize("model", [pn.FixedRBFNet(n_units=3), pn.RidgeRBFNet()])
def test_two_inputs_in_different_units_are_matched_by_name(model):
    table, options = surface(), {"seed": seeded(1)} if isinstance(model, pn.FixedRBFNet) else {}
    fit = model.fit(["east", "north"], "height", data=table, **options)
    band = fit.predict(table[["height", "north", "east"]])
    assert np.sqrt(np.mean((present(band)["mean"] - table.f) ** 2)) < 0.02
    assert_same_table(fit.predict(table[["east", "north"]].to_numpy()), band)
    assert fit.to_arviz()["constant_data"]["x"].shape == (60, 2)
    assert fit.plot().axes[0].get_ylabel() == "north"
    plt.close("all")
    again = fit.model.fit(table[["east", "north"]], table.height, **options)
    assert_close(again.ensemble.problem.rates, fit.ensemble.problem.rates)
    with pytest.raises(ValueError, match="2 columns"):
        fit.predict([1.0, 2.0, 3.0])
    with pytest.raises(ValueError, match="no column 'north'"):
        fit.predict(table[["east"]])


def test_ridge_picks_the_penalty_that_leaving_rows_out_would():
    x, y = demonstration(0)
    fit = pn.RidgeRBFNet(lengthscale=1, standardize=False).fit(x, y)
    design = np.exp(-((x[:, None] - x) ** 2))

    def weights(penalty, rows):
        return np.linalg.solve(design[rows].T @ design[rows] + penalty * np.eye(40), design[rows].T @ y[rows])

    def error(penalty):
        return np.mean([(y[i] - design[i] @ weights(penalty, np.arange(40) != i)) ** 2 for i in range(40)])

    penalty = fit.model.penalty
    assert error(penalty) < np.minimum(error(penalty * 10**0.25), error(penalty / 10**0.25))
    assert fit.summary().loc["noise_sd", "mean"] == pytest.approx(error(penalty) ** 0.5)
    assert_close(fit.predict(x)["mean"], design @ weights(penalty, slice(None)), atol=1e-8)


@pytest.mark.parametrize(
    ("specification", "options", "message"),
    [
        ({"n_units": 0}, {}, "n_units"),
        ({"n_units": []}, {}, "n_units"),
        ({"n_units": 2.5}, {}, "n_units"),
        ({"n_units": 400}, {}, "n_units.*limit"),
        ({"n_units": [2, 3]}, {"method": "nuts"}, "n_units"),
        ({"n_units": 3, "centers": [0, 1]}, {}, "centers"),
        ({"centers": [[0, 1], [1, 2]]}, {}, "centers"),
        ({"centers": [0, np.nan]}, {}, "centers"),
        ({"center_sd": 1}, {}, "center_sd"),
        ({"centers": [0], "center_sd": -1}, {}, "center_sd"),
        ({"centers": [0], "center_sd": [1, 2]}, {}, "center_sd"),
        ({"lengthscale": [1, 2]}, {}, "lengthscale"),
        ({"lengthscale": 0}, {}, "lengthscale"),
        ({"lengthscale": LogNormal(median=1, sigma=1)}, {}, "lengthscale"),
        ({"noise_precision": LogNormal(median=1, sigma=1)}, {}, "noise_precision.*Gamma"),
        ({"parameter_precision": -1}, {}, "parameter_precision"),
        ({"standardize": "no"}, {}, "standardize"),
        ({}, {"method": "map"}, "method"),
        ({}, {"chains": 2}, "chains"),
        ({}, {"starts": 0}, "starts"),
        ({}, {"draws": 0}, "draws"),
    ],
)
def test_bad_options_are_named(specification, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pn.FixedRBFNet(**specification).fit(*demonstration(0), **options)


@pytest.mark.parametrize(("value", "message"), [(np.nan, "'north'.*missing"), (5.0, "'north'.*constant")])
def test_a_bad_input_among_several_is_named(value, message):
    with pytest.raises(ValueError, match=message):
        pn.FixedRBFNet().fit(["east", "north"], "height", data=surface().assign(north=value))
