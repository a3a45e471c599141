"""The training rows as a plain record. Their index is left out, since it serves only the messages about bad input."""

import numpy as np

from porbnet_stan.data.columns import Column
from porbnet_stan.data.covariates import CategoricalCovariate, Covariate, NumericCovariate
from porbnet_stan.data.dates import Clock
from porbnet_stan.data.design import Design
from porbnet_stan.data.formula_design import ROLE, FormulaDesign
from porbnet_stan.data.predictors import Predictor
from porbnet_stan.records import Record


def record_design(design: Design) -> Record:
    x, y = design.x, design.response
    names = [x.name] if x.values.ndim == 1 else x.name or [None] * len(x.clocks)
    inputs = zip(names, x.matrix.T, x.clocks, strict=True)
    of_formula = {"predictors": [p.record() for p in design.predictors]} if isinstance(design, FormulaDesign) else {}
    return of_formula | {
        "inputs": [{"name": name, "values": v, "clock": clock and clock.record()} for name, v, clock in inputs],
        "response": {"name": y.name, "values": y.values, "levels": y.levels and list(y.levels)},
        "covariates": [_record_covariate(each, design.coded[each.name]) for each in design.covariates],
        "known": dict(design.known),
        "dropped": design.dropped,
    }


def read_design_record(record: Record) -> Design:
    inputs, response = record["inputs"], record["response"]
    names = tuple(_name(each["name"]) for each in inputs)
    clocks = tuple(each["clock"] and Clock.from_record(each["clock"]) for each in inputs)
    levels = response["levels"] and tuple(response["levels"])
    y = Column(response["values"], "y", _name(response["name"]), levels=levels)
    if "predictors" in record:
        values = np.column_stack([np.empty((len(y.values), 0)), *(each["values"] for each in inputs)])
        x, predictors = Column(values, ROLE, names, clocks=clocks), map(Predictor.from_record, record["predictors"])
        return FormulaDesign(x, y, (), {}, record["known"], record["dropped"], predictors=tuple(predictors))
    if len(inputs) == 1:
        x = Column(inputs[0]["values"], "x", names[0], clocks=clocks)
    else:
        values = np.column_stack([each["values"] for each in inputs])
        x = Column(values, "x", None if names[0] is None else names, clocks=clocks)
    covariates = [_read_covariate(each) for each in record["covariates"]]
    coded = {covariate.name: values for covariate, values in covariates}
    return Design(x, y, tuple(each for each, _ in covariates), coded, record["known"], record["dropped"])


def _record_covariate(covariate: Covariate, coded: np.ndarray) -> Record:
    if isinstance(covariate, NumericCovariate):
        own = {"kind": "numeric", "mean": covariate.mean, "sd": covariate.sd, "centered": coded[:, 0]}
    else:
        codes = (coded @ np.arange(1, len(covariate.levels))).astype(np.int32)
        own = {"kind": "categorical", "levels": list(covariate.levels), "codes": codes}
    return {"name": covariate.name, **own}


def _read_covariate(record: Record) -> tuple[Covariate, np.ndarray]:
    if record["kind"] == "numeric":
        return NumericCovariate(record["name"], record["mean"], record["sd"]), record["centered"][:, None]
    covariate = CategoricalCovariate(record["name"], tuple(record["levels"]))
    return covariate, covariate.indicators(record["codes"])


def _name(name: object) -> object:
    """A column's name from its record, in which a tuple has become a list."""
    return tuple(map(_name, name)) if isinstance(name, list) else name
