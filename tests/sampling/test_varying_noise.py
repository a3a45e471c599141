"""The move of a varying noise's h, given the residuals."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_agree, assert_close, assert_detected, bind, chain_mean, z_score
from scipy import stats
from scipy.signal import lfilter
from scipy.special import softmax
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.families.noise_field import relative_variance
from porbnet_stan.sampling.collapsed.likelihoods import varying
from porbnet_stan.sampling.collapsed.likelihoods.residuals import Residuals


def variation_and_rows(formula, rows, rng):
    """The inputs are closely related, so their fields are far from orthogonal."""
    u = rng.random(rows)
    table = pd.DataFrame(
        {"u": u, "v": u + rng.normal(0, 0.02, rows), "w": rng.random(rows), "y": rng.normal(size=rows)}
    )
    bound = bind(pn.Additive(formula, family=pn.Gaussian(varying=True)), None, None, table)
    return bound.family.variation, bound.design.x.values


def chain(design, start, residuals, sweeps, rng, prior_sd=0.7):
    conditional, positions, rates = varying.Conditional(prior_sd, design.information(residuals)), [start], []
    for _ in range(sweeps):
        position, rate = varying.move_position(design, positions[-1], conditional, residuals, rng)
        positions.append(position), rates.append(rate)
    return np.array(positions[1:]), np.mean(rates)


@pytest.mark.parametrize("formula", ["y ~ s(u)", "y ~ s(u) + s(v) + s(w, period=0.3)", "y ~ s(u, w)"])
def test_the_design_gives_the_h_that_predictions_use(formula):
    rng = np.random.default_rng(seeded(0))
    variation, x = variation_and_rows(formula, 60, rng)
    design, coefficients = varying.NoiseDesign.of(variation, x), rng.normal(size=len(variation.squares))
    h = variation.h(variation.at_nodes(coefficients)[None], variation.places(x))[0]
    assert_close(varying.relative_variances(design, design.axes @ coefficients), relative_variance(h))
    assert h @ h == pytest.approx(design.squares @ (design.axes @ coefficients) ** 2)


EARLIER, CORRELATIONS = np.array([0, 0, 1, 2, 4, 4, 5, 6]), np.array([0, 0.9, 0.5, 0.8, 0, 0.7, 0.95, 0.3])
KNOWN = np.tile([0.0, 0.3], 4)
VALUES = np.array([0.1, -0.4, 5.5, 0.8, -0.2, 1.2, 0.05, -0.9])


def serial(variances):
    standard = 0.4 * VALUES / np.sqrt(variances)
    given = stats.norm(CORRELATIONS * standard[:, EARLIER], np.sqrt(1 - CORRELATIONS**2))
    return given.logpdf(standard) - np.log(variances) / 2


# Each has the residuals, and their log densities given their relative variances.
NOISES = {
    "gaussian": (Residuals(VALUES, KNOWN, 1.0, np.inf), lambda v: stats.norm(0, np.sqrt(KNOWN**2 + v)).logpdf(VALUES)),
    "student": (Residuals(VALUES, KNOWN, 1.0, 4.0), lambda v: stats.t(4, 0, np.sqrt(KNOWN**2 + v)).logpdf(VALUES)),
    "serial": (Residuals(0.4 * VALUES, 0 * KNOWN, 1.0, np.inf, CORRELATIONS, EARLIER), serial),
}


def z_scores(noise, prior_sd):
    """The answer is by importance sampling."""
    rng, (residuals, log_densities) = np.random.default_rng(seeded(1)), NOISES[noise]
    variation, x = variation_and_rows("y ~ s(u) + s(v)", 8, rng)
    design = varying.NoiseDesign.of(variation, x, EARLIER)

    def log_variances(coefficients):
        at_nodes = np.array([variation.at_nodes(each) for each in coefficients])
        return np.log(relative_variance(variation.h(at_nodes, variation.places(x))))

    prior = log_variances(rng.normal(0, 0.7, (20_000, len(design.axes))))
    weights = softmax(log_densities(np.exp(prior)).sum(axis=1))
    positions, _ = chain(design, np.zeros(len(design.axes)), residuals, 6000, rng, prior_sd)
    sampled, scores = log_variances(positions[100:] @ design.axes), {}
    for power in (1, 2):
        for row, (own, exact) in enumerate(zip(sampled.T**power, prior.T**power, strict=True)):
            mean = weights @ exact
            scores[f"row {row}, power {power}"] = z_score(
                chain_mean(own), (mean, np.linalg.norm(weights * (exact - mean)))
            )
    return scores


@pytest.mark.parametrize("noise", NOISES)
def test_the_move_is_exact(noise):
    assert_agree(z_scores(noise, prior_sd=0.7))


@pytest.mark.calibration
@pytest.mark.parametrize("noise", NOISES)
def test_a_wider_prior_is_detected(noise):
    assert_detected(z_scores(noise, prior_sd=0.9))


@pytest.mark.parametrize("correlation", [0.0, 0.9])
@pytest.mark.parametrize("outlier", [0, 12])
def test_a_long_table_is_crossed_in_a_sweep_and_reached_from_far_away(correlation, outlier):
    """The rows' order in time has nothing to do with their inputs, so h is rough along it."""
    rng, earlier = np.random.default_rng(seeded(2)), np.arange(-1, 4999).clip(0)
    variation, x = variation_and_rows("y ~ s(u) + s(v) + s(w)", 5000, rng)
    design = varying.NoiseDesign.of(variation, x, earlier)
    truth = varying.relative_variances(design, rng.normal(0, 0.7, len(design.axes)))
    steps = rng.normal(size=5000) + outlier * (np.arange(5000) % 1000 == 500)
    noise = np.sqrt(truth) * lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], steps)
    residuals = Residuals(noise, np.zeros(5000), 1.0, np.inf, np.r_[0, np.full(4999, correlation)], earlier)
    arrived, _ = chain(design, rng.normal(0, 0.7, len(design.axes)), residuals, 140, rng)
    positions, rate = chain(design, arrived[-1], residuals, 200, rng)
    assert np.std(np.log(varying.relative_variances(design, positions[0]) / truth)) < 0.4
    assert rate > 0.7
    assert np.mean(np.diff(positions, axis=0) ** 2 / (2 * positions.var(axis=0))) > 0.8  # one less the autocorrelation
