"""An additive fit does all that a PoRB-Net's does."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import pytest
from additive import growth
from helpers import (
    MOST_Z,
    assert_agree,
    assert_close,
    assert_recovered,
    assert_same,
    assert_same_table,
    chain_mean,
    posterior_of,
    present,
    quietly,
    z_score,
)
from scipy import stats
from scipy.special import logsumexp
from seeds import seeded

import porbnet_stan as pn

TABLE, MODEL = growth(), pn.Additive("height ~ s(age, by=sex) + (1 + age | child)")
SHORT = {"chains": 1, "warmup": 5, "draws": 5, "seed": seeded(1), "progress": False}


@cache
def fitted():
    return quietly(MODEL.fit, TABLE, chains=2, cores=1, warmup=50, draws=60, seed=seeded(1), progress=False)


def test_the_fit_finds_the_curves_and_names_and_watches_every_term():
    fit, summary = fitted(), fitted().summary()
    assert repr(fit).startswith("Additive fit of height ~ s(age, by=sex) + sex + (1 + age | child): 96 rows")
    assert_recovered(posterior_of(fit, "noise_sd"), 0.6, widest=0.1)
    assert_recovered(fit.sample_function(TABLE[::5], terms="population"), TABLE.f[::5], widest=2)
    expected = [
        "n_units[s(age):sex=M]",
        "coefficient[sex=M]",
        "group_sd[age | child]",
        "group_correlation[1, age | child]",
    ]
    assert set(expected) <= set(summary.index) <= set(watched := fit.diagnose().table.index)
    for start in ("s(age):sex=F[", "s(age):sex=M[", "lengthscale of s(age):sex=M[", "f["):
        assert watched.str.startswith(start).any()


def test_arviz_gets_labelled_variables_and_the_likelihood_that_the_sampler_saw():
    data = fitted().to_arviz()
    posterior = data["posterior"]
    assert posterior["amplitude"].dims == ("chain", "draw", "smooth")
    assert_close(
        posterior["group_sd"].sel(effect="1 | child").mean(), fitted().summary().loc["group_sd[1 | child]", "mean"]
    )
    effect = fitted().sample_function({"age": [0], "child": [3]}, terms="(1 + age | child)")[..., 0]
    assert_close(posterior["group_effect"].sel(group="1 | child=3"), effect)
    assert_close(data["log_likelihood"]["y"].sum("row"), data["sample_stats"]["total_log_likelihood"], rtol=1e-6)
    assert_same(data["constant_data"]["sex"], TABLE.sex)


def test_partial_residuals_are_the_term_plus_the_residual():
    points = fitted().plot_term("s(age):sex=M").collections[-1].get_offsets()
    rows = TABLE[TABLE.sex == "M"]
    partial = fitted().predict(rows, terms="s(age)")["mean"] + rows.height - fitted().predict(rows)["mean"]
    assert_close(points, np.column_stack([rows.age, partial]))


@pytest.mark.slow
def test_the_report_shows_names_as_text(tmp_path):
    table = TABLE.rename(columns={"age": "<b>$a/ge$", "child": "$kid"}).replace({"sex": {"M": "$\\bad$"}})
    fit = quietly(pn.Additive("height ~ sex*`<b>$a/ge$` + (1 | `$kid`)").fit, table, **SHORT | {"draws": 10})
    fit.report(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert ("<b>" in page, "&lt;b&gt;$a/ge$" in page, "prior of (1 | `$kid`)" in page) == (False, True, True)
    assert page.count("<img") == 3 + len(fit.diagnose().misfits)


def test_the_draws_depend_on_the_seed_alone(tmp_path):
    options = SHORT | {"chains": 2}
    whole = quietly(MODEL.fit, TABLE, **options | {"draws": 8}, cores=1)
    with ThreadPoolExecutor(2) as executor:
        quietly(MODEL.fit, TABLE, **options, executor=executor, checkpoint=tmp_path / "fit.nc")
    longer = quietly(pn.extend, pn.load(tmp_path / "fit.nc"), draws=3, cores=1, progress=False)
    assert_same(longer.sample_function(TABLE.assign(child=99)), whole.sample_function(TABLE.assign(child=99)))
    assert longer.model == whole.model
    with pytest.raises(ValueError, match="differs in its model"):
        pn.Additive(MODEL.formula, priors={"sex": 1}).fit(TABLE, **options, checkpoint=tmp_path / "fit.nc")


def test_a_mixed_model_has_the_posterior_that_quadrature_gives():
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame({"g": np.repeat(range(8), 3), "treated": np.repeat([True, False] * 4, 3)})
    table["y"] = rng.normal(table.treated + rng.normal(0, 0.8, 8)[table.g], 0.5)
    priors, noise = {"treated": 2.0, "(1 | g)": pn.priors.HalfNormal(sd=1)}, pn.Gaussian(sd=pn.priors.HalfNormal(sd=1))
    model = pn.Additive("y ~ treated + (1 | g)", family=noise, priors=priors, bias_mean=0, bias_sd=3)
    posterior = quietly(model.fit, table, **SHORT | {"warmup": 20, "draws": 600}).to_arviz(["posterior"])["posterior"]

    sd, spread = np.meshgrid(np.linspace(0.15, 1.3, 40), np.linspace(0.02, 4, 100))
    t, y, same = table.treated.to_numpy(float), table.y.to_numpy(), np.equal.outer(*[table.g.to_numpy()] * 2)
    covariance = 9 + 4 * np.outer(t, t) + np.multiply.outer(spread**2, same) + np.multiply.outer(sd**2, np.eye(24))
    inverse = np.linalg.inv(covariance)
    density = np.exp(-0.5 * (inverse @ y @ y + np.linalg.slogdet(covariance)[1])) * stats.norm.pdf([sd, spread]).prod(
        axis=0
    )
    mean, variance = 4 * inverse @ y @ t, 4 - 16 * inverse @ t @ t
    effect = posterior["coefficient"][..., 0]
    pairs = [
        (posterior["noise_sd"], sd),
        (posterior["group_sd"][..., 0], spread),
        (effect, mean),
        (effect**2, mean**2 + variance),
    ]
    assert_agree(
        {
            i: z_score(chain_mean(draws), (np.average(exact, weights=density), 0))
            for i, (draws, exact) in enumerate(pairs)
        }
    )


@pytest.mark.parametrize("family", [pn.Gaussian, pn.LogNormal])
def test_the_density_of_a_row_far_from_its_groups_draws_is_exact(family):
    """Every scale is fixed but the groups' correlation, over which the exact density is a sum."""
    rng = np.random.default_rng(seeded(0))
    table = pd.DataFrame({"g": np.repeat(range(6), 3), "t": np.tile([-1.0, 0, 1], 6), "w": rng.uniform(1, 4, 18)})
    new = pd.DataFrame({"g": [0, 0, 4, 99, 99], "t": [9.0, -7, 8, 1, 0], "w": 2.0, "y": [12.0, 9, -14, 22, 0.3]})
    table["y"] = rng.normal(rng.normal(0, 2, 6)[table.g] + 0.5 * table.t, 0.3)
    logged = family is pn.LogNormal
    seen, scored = (each.assign(y=np.exp(each.y)) if logged else each for each in (table, new))
    options = {"priors": {"(1 + t | g)": 2.0}, "bias_mean": 0, "bias_sd": 0.2}
    model = pn.Additive("y ~ 1 + (1 + t | g)", family=family(sd=0.3, weights="w"), **options)
    fit = quietly(model.fit, seen, **SHORT | {"warmup": 20, "draws": 400})

    def log_marginal(rows):
        columns, same = 2 * np.column_stack([np.ones(len(rows)), rows.t]), np.equal.outer(*[rows.g.to_numpy()] * 2)
        parts = (columns @ [[1, r], [r, 1]] @ columns.T * same for r in np.linspace(-0.995, 0.995, 200))
        return logsumexp(
            [stats.multivariate_normal(cov=0.04 + p + np.diag(0.09 / rows.w)).logpdf(rows.y) for p in parts]
        )

    exact = [log_marginal(pd.concat([table, new.loc[[row]]])) - log_marginal(table) for row in new.index]
    found = fit.log_predictive_density(scored, "y") + logged * new.y
    assert_close(found[:-1], exact[:-1], rtol=0.05)
    # The last row is an ordinary one. Its density is a plain average over f, in which the share of the draws that
    # count is √2 times the noise's sd over f's, or 0.15.
    assert found.iloc[-1] == pytest.approx(exact[-1], abs=MOST_Z / np.sqrt(0.15 * 400))


@pytest.mark.parametrize(
    "model", [pn.Additive("height ~ log(age) + sex + (1 | child)"), pn.baselines.GP()], ids=["additive", "gp"]
)
def test_cross_validation_holds_out_whole_groups(model):
    table = TABLE.set_axis(TABLE.child * 10).assign(litter=lambda t: (t.child // 2).where(t.child > 0))
    table.iloc[20, table.columns.get_loc("height")] = np.nan
    names, options = (
        ((), SHORT | {"draws": 30}) if isinstance(model, pn.Additive) else (("age", "height"), {"draws": 5})
    )
    scores = quietly(pn.cross_validate, model, *names, data=table, groups="litter", folds=2, missing="drop", **options)
    kept = table.dropna()
    assert_same(scores["y"], kept.height)
    assert scores.index.equals(kept.index)
    assert (scores.groupby(kept.litter.to_numpy())["fold"].nunique() == 1).all()
    assert present(scores["sd"]).min() > 1.5  # a new child's own level is unknown, and the noise alone is 0.6
    with pytest.raises(ValueError, match="at most the number of groups, 2"):
        pn.cross_validate(model, *names, data=TABLE, groups="sex", folds=3)


def test_a_fold_may_lack_a_level_that_has_its_own_smooth():
    scores = quietly(pn.cross_validate, MODEL, data=TABLE, groups="sex", folds=2, **SHORT)
    assert np.isfinite(scores["log_predictive_density"]).all()


def test_groups_are_fitted_apart_and_fits_are_compared_with_other_kinds():
    model = pn.Additive("height ~ log(age) + sex + (1 | child)")
    fits = quietly(pn.fit_groups, model, data=TABLE, by="sex", **SHORT)
    assert [fit.ensemble.n_rows for fit in fits.values()] == [48, 48]
    plain = quietly(pn.Additive("height ~ age").fit, TABLE, **SHORT | {"draws": 120})
    named = {
        "groups": fitted(),
        "line": plain,
        "gp": pn.baselines.GP().fit("age", "height", data=TABLE, draws=5, seed=seeded(1)),
    }
    table = pn.compare(named, test=(TABLE, "height"))
    assert table.index[0] == table["elpd_loo"].idxmax() == "groups"
    assert len(pn.plot_comparison({name: named[name] for name in ("line", "gp")}).axes) == 2
    assert_same_table(fitted().predict(TABLE.iloc[3]), fitted().predict(TABLE[3:4]))
