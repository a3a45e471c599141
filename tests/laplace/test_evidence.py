"""The evidence and its gradient, against dense algebra, quadrature and differences."""

import numpy as np
import pytest
from helpers import assert_close, bind
from scipy import stats
from scipy.special import logsumexp
from seeds import seeded
from tables import every_column

import porbnet_stan as pn
from porbnet_stan.binding.joint_prior import JointPrior
from porbnet_stan.laplace import units
from porbnet_stan.laplace.evidence import Evidence
from porbnet_stan.laplace.family_likelihood import FamilyLikelihood
from porbnet_stan.laplace.gradient import Differentiator
from porbnet_stan.laplace.nodes import merge_rows
from porbnet_stan.laplace.parameters import ParameterLikelihood

TABLE = every_column()
CONSTANT, SHORT = (pn.Smooth(intensity=pn.ConstantIntensity(lengthscale=each)) for each in (None, 0.012))
SQUARED = pn.Smooth(intensity=pn.ConstantIntensity(squared_intensity=pn.priors.Gamma(shape=4, rate=0.1)))
KNOWN = pn.Smooth(intensity=pn.FixedIntensity(lengthscale=lambda x: 0.2 + x**2))
GAUSSIAN = {
    "curve": pn.Additive("y ~ s(x)"),
    "intensities": pn.Additive("y ~ s(x) + s(z) + s(w)", priors={"s(x)": CONSTANT, "s(z)": SQUARED, "s(w)": KNOWN}),
    "banded": pn.Additive("y ~ s(x) + z", priors={"s(x)": SHORT}),
    "by and season": pn.Additive("y ~ s(x, by=a) + s(z, period=1)"),
    "surface": pn.Additive("y ~ s(x, z)"),
    "three inputs": pn.Additive("y ~ s(x, z, w)", priors={"s(x, z, w)": CONSTANT}),
    "nested and crossed": pn.Additive("y ~ s(x) + (1 + z | g) + (1 | c) + (1 + x + z + w + a | h)"),
    "one grouping twice": pn.Additive("y ~ x + (1 | g) + (0 + z | g)"),
    "coefficients and seasons": pn.Additive("y ~ z:s(x) + (s(w, period=1) | g)"),
    "group curves": pn.Additive("y ~ s(x) + (s(z) | g)"),
}
SERIAL = {
    "serial within groups": pn.Gaussian(correlation=pn.AR1(time="time", by="g"), weights="weight"),
    "serial across groups": pn.Gaussian(correlation=pn.AR1(time="time")),
}
FAMILIES = {
    "varying": ("y", pn.Gaussian(varying=True)),
    "varying and serial": ("y", pn.Gaussian(varying=True, correlation=pn.AR1(time="time", by="c"), weights="weight")),
    "known errors": ("y", pn.Gaussian(known_sd="z")),
    "heavy": ("y", pn.StudentT()),
    "heavy and censored": ("y", pn.StudentT(censored="side", varying=True)),
    "log-normal and censored": ("size", pn.LogNormal(censored="side", weights="weight")),
    "poisson": ("count", pn.Poisson(exposure="weight")),
    "negative binomial": ("count", pn.NegativeBinomial()),
    "gamma": ("size", pn.Gamma()),
    "beta": ("share", pn.Beta()),
    "binomial": ("successes", pn.Binomial(trials="trials")),
    "beta-binomial": ("successes", pn.BetaBinomial(trials="trials")),
    "inflated": ("count", pn.ZeroInflated(pn.NegativeBinomial(exposure="weight"))),
    "hurdle": ("count", pn.Hurdle(pn.NegativeBinomial())),
    "censored hurdle": ("size", pn.Hurdle(pn.LogNormal(censored="side"))),
    "tweedie": ("count", pn.Tweedie()),
    "ordinal": ("successes", pn.Ordinal()),
    "weibull": ("size", pn.Weibull(censored="side")),
} | {name: ("y", family) for name, family in SERIAL.items()}
MODELS = GAUSSIAN | {name: pn.Additive(f"{y} ~ s(x) + (1 | g)", family=each) for name, (y, each) in FAMILIES.items()}


def somewhere(model, table=TABLE):
    """A model's evidence, and its conditional at random coordinates."""
    bound = bind(model, None, None, table)
    evidence = Evidence(JointPrior.of(bound), bound.design.rows, FamilyLikelihood(bound), 1000)
    free = evidence.start()
    return bound, evidence, evidence.at(free + np.random.default_rng(seeded(0)).normal(0, 0.2, len(free)))


@pytest.mark.parametrize("name", MODELS)
def test_the_gradient_agrees_with_differences(name):
    _, evidence, at = somewhere(MODELS[name])
    steps = 1e-3 * np.eye(len(at.free))
    rises = [
        evidence.at(at.free + each, at).log_evidence - evidence.at(at.free - each, at).log_evidence for each in steps
    ]
    assert_close(Differentiator(evidence, at).slopes().gradient, np.array(rises) / 2e-3, rtol=1e-3, atol=2e-3)


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("y", pn.Gaussian(sd="~ z", censored="side")),
        ("y", pn.Gaussian(sd="~ z", correlation=pn.AR1(time="time", by="c"), weights="weight")),
        ("y", pn.StudentT(sd="~ z")),
        ("count", pn.NegativeBinomial(dispersion="~ z")),
        ("size", pn.Gamma(shape="~ z")),
        ("share", pn.Beta(precision="~ z")),
    ],
)
def test_a_modelled_parameters_score_is_the_gradient_of_the_means_evidence(response, family):
    bound, evidence, at = somewhere(pn.Additive(f"{response} ~ s(x) + (1 | g)", family=family))
    (option,), family = bound.parameters, evidence.likelihood
    score = ParameterLikelihood(option, family, evidence, at).expand(np.zeros(len(TABLE)), []).score
    for step in np.random.default_rng(seeded(0)).normal(0, 1e-3, (3, len(TABLE))):
        above, below = (evidence.under(family.given({option: each})).at(at.free, at) for each in (step, -step))
        assert (above.log_evidence - below.log_evidence) / 2 == pytest.approx(score @ step, rel=1e-3, abs=1e-5)


@pytest.mark.parametrize("name", [*GAUSSIAN, *SERIAL])
def test_the_evidence_of_a_gaussian_noise_is_the_density_of_y(name):
    bound, evidence, at = somewhere(MODELS[name])
    design, values = (
        at.regression.at_rows(np.eye(len(at.latent))),
        evidence.coordinates[-1].values(at.free[evidence.places[-1]]),
    )
    correlation, sds = np.eye(len(TABLE)), np.full(len(TABLE), values["noise_sd"])
    if name in SERIAL:
        correlation = np.exp(-np.abs(np.subtract.outer(*[TABLE.time.to_numpy()] * 2)) / values["noise_timescale"])
    if name == "serial within groups":
        correlation, sds = correlation * np.equal.outer(*[TABLE.g.to_numpy()] * 2), sds / np.sqrt(TABLE.weight)
    noise, y = correlation * np.outer(sds, sds), bound.y_scaling.to_sampler(TABLE.y.to_numpy())
    density = stats.multivariate_normal(cov=design @ design.T + noise).logpdf(y) - len(y) * np.log(bound.y_scaling.unit)
    assert at.log_evidence == pytest.approx(density, abs=1e-6)
    covariance = np.linalg.inv(np.eye(len(at.latent)) + design.T @ np.linalg.solve(noise, design))
    root = at.regression.factor.colour(np.eye(len(at.latent)))
    assert_close(root @ root.T, covariance, atol=1e-9)
    assert_close(at.latent, covariance @ design.T @ np.linalg.solve(noise, y), atol=1e-7)


def test_the_evidence_of_many_counts_is_near_its_integral():
    bound, _, at = somewhere(pn.Additive("count ~ 1", family=pn.Poisson()))
    bias = np.linspace(-1, 1, 4001)
    rates = np.exp(bound.y_scaling.to_user(bias))[:, None]
    logs = stats.poisson.logpmf(TABLE["count"], rates).sum(axis=1) + stats.norm.logpdf(bias, 0, bound.model.bias_sd)
    assert at.log_evidence == pytest.approx(logsumexp(logs) + np.log(bias[1] - bias[0]), abs=1e-3)


@pytest.mark.parametrize("name", ["curve", "intensities", "surface"])
def test_the_lattice_has_the_covariance_of_the_poisson_process(name):
    """The reference is the same integral over a fine even grid."""
    _, evidence, at = somewhere(MODELS[name])
    for part, basis in (
        (p, b) for p, b in zip(evidence.parts, at.regression.bases, strict=True) if p in evidence.smooths
    ):
        smooth, count = part.smooth, 2000 if part.smooth.inputs == 1 else 150
        sides = [low + (high - low) * (np.arange(count) + 0.5) / count for low, high in smooth.grid.region]
        centers = np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, smooth.inputs)
        network = smooth.network(basis.values, basis.g, centers, np.zeros(len(centers)))
        intensity = network.inverse_widths.prod(axis=1) / smooth.s0**smooth.inputs
        heights = smooth.weight_sd(basis.values) * np.sqrt(intensity * smooth.volume / len(centers))
        columns = network.columns(part.points, periodic=False) * heights
        exact = columns @ columns.T
        assert_close(basis.matrix @ basis.matrix.T, exact, atol=0.02 * exact.max())


@pytest.mark.parametrize("narrowed", [None, 0])
def test_a_band_of_units_is_the_dense_matrix(narrowed, monkeypatch):
    rng = np.random.default_rng(seeded(0))
    many = units.Units(rng.random((200, 1)), rng.uniform(5, 300, (200, 1)), rng.random(200), periodic=False)
    points = np.sort(rng.random(100))[:, None]
    banded = many.at(points, narrowed).toarray()
    monkeypatch.setattr(units, "_MOST_DENSE_UNITS", 1000)
    assert_close(banded, many.at(points, narrowed), atol=1e-7)


@pytest.mark.parametrize(("inputs", "error"), [(1, 1e-6), (2, 1e-6), (3, 2e-3)])
def test_many_rows_merge_into_few_nodes_that_keep_a_smooth_function(inputs, error):
    rng = np.random.default_rng(seeded(0))
    covered = rng.random(60_000) < 0.8
    x = rng.random((covered.sum(), inputs))
    nodes = merge_rows(x, covered, 0.025)
    values = nodes.to_rows @ np.sin(5 * nodes.points.sum(axis=1))
    assert len(nodes.points) < len(x) / 2
    assert_close(values[covered], np.sin(5 * x.sum(axis=1)), atol=error)
    assert not values[~covered].any()
