"""A known label in another spelling matches if it is the same value, and is refused if it only looks alike."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, quietly
from seeds import seeded

import porbnet_stan as pn
from porbnet_stan.data.containers import as_series
from porbnet_stan.data.predictors import Predictor, label_codes

DAY = pd.Timestamp("2024-01-02")
BERLIN = DAY.tz_localize("Europe/Berlin")
SAME = [
    (1, 1.0), (1, "1"), (1, "1.0"), (2, Decimal("2.0")), (1.5, "1.5"), (2**60 + 1, str(2**60 + 1)),
    (True, 1), (True, "TRUE"), (False, "0"), ("Shop 1", "Shop 1 "), ("Köln", "Ko\u0308ln"),
    (DAY, "2024-01-02"), (DAY, datetime.date(2024, 1, 2)), (DAY, "2024-01-02T00:00:00"), (DAY, DAY.to_period("D")),
    (BERLIN, BERLIN.tz_convert("UTC")), (BERLIN, "2024-01-02T00:00:00+01:00"),
]  # fmt: skip
ALSO_SAME = [(BERLIN, "2024-01-01T23:00Z"), (pd.Timedelta(days=2), "2 days"), ("a", "\ta\xa0")]
NEAR = [("Shop", "shop"), ("Shop", "SHOP"), (7, "007"), (DAY, BERLIN), (BERLIN, "2024-01-02")]
ALSO_NEAR = [
    ("Shop 1", "Shop  1"), ("Shop 1", "Shop\xa01"), ("Shop 1", "Shop 01"), ("A1", "Ａ１"), ("ab", "a\u200bb"),
    ("O'Neil", "O’Neil"), ("ab", b"ab"), ("=a", "'=a"), (1.1, "1.10"), (1.5, "1,5"), (1000, "1,000"), (1000, "1e3"),
    (0.3, 0.1 + 0.2), (0.1, float(np.float32(0.1))), (2**60 + 1, float(2**60)), (True, "yes"),
    (DAY, "02.01.2024"), (DAY, "1/2/24"), (DAY, "2 Jan 2024"), (DAY, "January 2, 2024"), (DAY, "2024/01/02"),
    (DAY, 20240102), ("02.01.2024", "2 Jan 2024"), ("02.01.2024", "2/1/2024"),
    (pd.Timestamp("2024-03-01"), pd.Period("2024-03")),
    (BERLIN, DAY.tz_localize("UTC")), (BERLIN, pd.Timestamp("2024-01-01 23:00")),
]  # fmt: skip
DISTINCT = [
    (1, 10), ("1.05", "1.5"), ("a", "b"), ("01a2", "1a02"), ("01/02/2024", "02/01/2024"), (2**60, 2**61),
    (2**60 + 1, 2**60 + 2), (DAY, "2024-02-01"), (BERLIN, BERLIN + pd.Timedelta(hours=1)), ("9999-99-99", "1e999"),
]  # fmt: skip
ROWS = pd.DataFrame({"x": np.arange(12.0), "y": np.sin(np.arange(12)), "g": ["a", "b", "c"] * 4})
SHORT = {"seed": seeded(1), "chains": 1, "cores": 1, "warmup": 5, "draws": 8, "progress": False}


def column(*labels):
    return pd.Series(labels, name="g")


def both_ways(pairs):
    return [*pairs, *((second, first) for first, second in pairs)]


def coders(known):
    """Functions that give a label's code as a group, a nested group and a level. That of `known` is 0."""
    group, outer = Predictor.of_groups([column(known)]), pd.Series(["school"], name="outer")
    nested = Predictor.of_groups([outer, column(known)])
    factor = Predictor("factor", ("g",), group.levels[0])
    return [
        lambda label: group.codes([column(label)])[0],
        lambda label: nested.codes([outer, column(label)])[0],
        lambda label: factor.codes([column(label)])[0],
    ]


@pytest.mark.parametrize(("known", "new"), both_ways(SAME + ALSO_SAME))
def test_the_same_value_matches(known, new):
    assert [code(new) for code in coders(known)] == [0, 0, 0]


@pytest.mark.parametrize(("known", "new"), both_ways(NEAR + ALSO_NEAR))
def test_a_near_miss_is_refused_with_both_spellings(known, new):
    first, second = (Predictor.of_groups([column(each)]).levels[0][0] for each in (known, new))
    for code in coders(known):
        with pytest.raises(ValueError, match="where the fit has") as refusal:
            code(new)
        assert repr(first) in str(refusal.value)
        assert repr(second) in str(refusal.value)


@pytest.mark.parametrize(("known", "new"), both_ways(DISTINCT))
def test_another_value_is_a_new_group(known, new):
    assert coders(known)[0](new) < 0


def test_a_new_group_has_one_code_in_any_spelling():
    assert len({coders("a")[0](each) for each in (7, 7.0, "7", "7.0 ")}) == 1


@pytest.mark.parametrize(("known", "new"), both_ways(SAME))
def test_a_series_of_the_noise_is_matched_by_value(known, new):
    (code,) = label_codes(column(known))
    assert label_codes(column(new), {code}) == [code]


@pytest.mark.parametrize(("known", "new"), both_ways(NEAR))
def test_a_near_miss_of_a_series_is_refused(known, new):
    with pytest.raises(ValueError, match="where the fit has"):
        label_codes(column(new), set(label_codes(column(known))))


def test_training_rows_with_one_value_are_one_group():
    labels = column("a", "b", "a ", 1, "1.0")
    grouping = Predictor.of_groups([labels])
    assert pd.factorize(grouping.codes([labels]))[0].tolist() == [0, 1, 0, 2, 2]
    assert len(grouping.levels) == 3
    assert Predictor.of_factor(column("a", "b", "a ")).levels == ("a", "b")


@pytest.mark.parametrize("read", [Predictor.of_factor, label_codes, lambda labels: Predictor.of_groups([labels])])
def test_training_labels_that_look_alike_are_refused(read):
    with pytest.raises(ValueError, match=r"'g' has 'aa' and 'Aa'.*category"):
        read(column("Aa", "b", "aa"))


def test_stated_categories_may_look_alike():
    genotypes = column("AA", "Aa", "aa")
    assert Predictor.of_factor(genotypes.astype("category")).codes([genotypes]).tolist() == [0, 1, 2]


def test_a_saved_fit_with_two_spellings_of_a_value_keeps_them_apart():
    grouping = Predictor.from_record({"role": "grouping", "columns": ["g"], "levels": [["a"], ["a "]]})
    assert grouping.codes([column("a ", "a")]).tolist() == [1, 0]
    with pytest.raises(ValueError, match="where the fit has"):
        grouping.codes([column(" a")])


@pytest.mark.parametrize("container", [list, tuple, lambda labels: [[each] for each in labels]])
@pytest.mark.parametrize("gap", [np.nan, np.float32("nan"), None, pd.NA, pd.NaT])
def test_a_gap_in_a_list_of_labels_is_missing(container, gap):
    assert as_series(container(["p", gap, "nan"]), "g").isna().tolist() == [False, True, False]


def test_fit_groups_matches_keys_by_value():
    fits = quietly(pn.fit_groups, pn.RidgeRBFNet(), "x", "y", data=ROWS.assign(g=["a", "a ", "1"] * 4), by="g")
    assert list(fits) == ["1", "a"]
    assert fits[1.0] is fits["1"]
    assert "b" not in fits
    with pytest.raises(KeyError, match="'A' where the fit has 'a'"):
        fits["A"]
    with pytest.raises(ValueError, match="'A' and 'a'"):
        pn.fit_groups(pn.RidgeRBFNet(), "x", "y", data=ROWS.assign(g=["a", "A", "b"] * 4), by="g")


def test_a_saved_fit_matches_its_groups_and_series(tmp_path):
    days = ROWS.assign(g=np.resize(pd.date_range(DAY, periods=3), 12))
    model = pn.Additive("y ~ x + (1 | g)", family=pn.Gaussian(correlation=pn.AR1(time="x", by="g")))
    quietly(model.fit, days, **SHORT).save(tmp_path / "fit.nc")
    fit, texts = pn.load(tmp_path / "fit.nc"), days.assign(g=days.g.dt.strftime("%Y-%m-%d"))
    assert_close(fit.log_predictive_density(texts, "y"), fit.log_predictive_density(days, "y"))


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (pn.Additive("y ~ x + (1 | g)"), ()),
        (pn.Additive("y ~ g"), ()),
        (pn.Additive("g ~ x", family=pn.Binomial()), ()),
        (pn.PoRBNet(linear="g"), ("x", "y")),
    ],
)
def test_a_checkpoint_resumes_only_on_its_own_labels(tmp_path, model, names):
    def run(labels):
        return quietly(model.fit, *names, data=ROWS.assign(g=labels * 6), checkpoint=tmp_path / "run.nc", **SHORT)

    assert_close(run(["a", "b"]).summary()["mean"], run(["a", "b "]).summary()["mean"])
    with pytest.raises(ValueError, match="differs in its data's labels"):
        run(["b", "c"])
