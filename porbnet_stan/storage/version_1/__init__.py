"""Read files of format version 1, as records of format version 2 and sampler version 1.

This package is frozen. It imports nothing else of porbnet_stan, so that no later change there can alter what an old
file means. A later format migrates from its output.

Version 1 is a tree of JSON in which each object names its class and fields, beside the arrays that it refers to.
"""

import json
from typing import Any

import numpy as np

from porbnet_stan.storage.version_1.chains import read_chains
from porbnet_stan.storage.version_1.others import read_baseline, read_fixed
from porbnet_stan.storage.version_1.shared import Record, decode


def read_version_1(variables: dict[str, np.ndarray]) -> tuple[Record, Record | None]:
    """The records of the fit and of its sampler, from the variables of the file's own group."""
    text = json.loads(variables["json"].tobytes())
    arrays = variables | {name: np.empty(shape, dtype) for name, (shape, dtype) in text["empty"].items()}
    kind = text["tree"]["kind"]
    parts: Any = decode(text["tree"]["parts"], arrays)
    if kind == "porbnet":
        return read_chains(parts["resolved"], parts["run"], parts["progress"])
    if kind == "fixed":
        return read_fixed(parts), None
    return read_baseline(parts, {"baseline": "draws", "gp": "gp"}[kind]), None
