"""The assertions on which the other tests rest must fail when there is nothing to compare."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_agree, assert_close, assert_detected, assert_same, assert_same_table


@pytest.mark.parametrize(
    ("z_scores", "passes"),
    [
        ([0.0, -4.4], assert_agree),
        ([0.0, -4.6], assert_detected),
        ([np.inf, 0.0], assert_detected),
        ([0.0, np.nan], None),
        ([np.nan, 0.0], None),
        ([9.0, np.nan], None),
        ([np.nan, 9.0], None),
        ([np.nan], None),
        ([], None),
    ],
)
@pytest.mark.parametrize("judge", [assert_agree, assert_detected])
def test_a_nan_is_neither_agreement_nor_detection(judge, z_scores, passes):
    if judge is passes:
        judge(dict(enumerate(z_scores)))
    else:
        with pytest.raises(AssertionError):
            judge(dict(enumerate(z_scores)))


@pytest.mark.parametrize("compare", [assert_close, assert_same, assert_same_table])
@pytest.mark.parametrize(
    ("actual", "desired"), [([1.0], [2.0]), ([1.0], [np.nan]), ([1, np.nan], [1, np.nan]), ([], [])]
)
def test_values_that_differ_or_are_missing_are_not_equal(compare, actual, desired):
    compare(pd.DataFrame([1.0]), pd.DataFrame([1.0]))
    with pytest.raises(AssertionError):
        compare(pd.DataFrame(actual), pd.DataFrame(desired))
