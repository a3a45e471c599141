"""Seeds for the tests that sample. TEST_SEED shifts them all, which changes the draws as another processor would."""

import os

_SHIFT = 1000 * int(os.environ.get("TEST_SEED", "0"))


def seeded(number):
    return number + _SHIFT
