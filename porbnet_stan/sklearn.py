"""A PoRB-Net as a scikit-learn regressor. It needs the ``sklearn`` extra."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from porbnet_stan.data.containers import Source
from porbnet_stan.families.gaussian import Gaussian
from porbnet_stan.models.options import CHAINS
from porbnet_stan.models.porbnet import PoRBNet
from porbnet_stan.records import Specification

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("PoRBNetRegressor needs scikit-learn 1.6 or later. Install porbnet-stan[sklearn].") from error

__all__ = ["PoRBNetRegressor"]


class PoRBNetRegressor(RegressorMixin, BaseEstimator):
    """Each column of X is an input of the smooth, so there may be one to three.

    Parameters
    ----------
    model : PoRBNet, optional
        With any family, but no option that names a column. The default is ``PoRBNet()``.
        A search can set its options by names such as ``model__s0`` and ``model__intensity__gp_sd``.
    method, chains, cores, draws, warmup
        As for `PoRBNet.fit`.
    random_state : int or RandomState, optional

    Attributes
    ----------
    fit_ : PoRBNetFit
        With the diagnostics, draws and plots.
    """

    def __init__(
        self,
        model: PoRBNet | None = None,
        *,
        method: str = "mcmc",
        chains: int = CHAINS,
        cores: int | None = None,
        draws: int | None = None,
        warmup: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.model = model
        self.method = method
        self.chains = chains
        self.cores = cores
        self.draws = draws
        self.warmup = warmup
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """The estimator's parameters, and if `deep` the options of the model and of its parts."""
        own = super().get_params(deep=False)
        return own | _options(PoRBNet() if self.model is None else self.model, "model") if deep else own

    def set_params(self, **params: object) -> Self:
        """Set parameters by the names of `get_params`. A model is immutable, so a changed copy takes its place."""
        nested = {name: params.pop(name) for name in list(params) if name.startswith("model__")}
        super().set_params(**params)
        if nested:
            self.model = _changed(PoRBNet() if self.model is None else self.model, "model", nested)
        return self

    def score(self, X: Source, y: Source, sample_weight: ArrayLike | None = None) -> float:
        """The R² of the posterior mean."""
        return super().score(X, _unmasked(y, "y"), _unmasked(sample_weight, "sample_weight"))

    def fit(self, X: Source, y: Source) -> Self:
        """Find the posterior, for X of shape (rows, inputs) and y of shape (rows,)."""
        model = PoRBNet() if self.model is None else self.model
        if not isinstance(model, PoRBNet):
            raise TypeError(f"model must be a pn.PoRBNet(...), not {model!r}.")
        if model.linear or model.plain_family.known_columns or model.plain_family.formulas:
            raise ValueError(
                "PoRBNetRegressor takes no linear= or other named columns, such as in known_sd= or a formula. "
                "Use the model's own fit for those."
            )
        X, y = validate_data(self, _unmasked(X, "X"), _unmasked(y, "y"), y_numeric=True)
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        options = {name: getattr(self, name) for name in ("method", "chains", "cores", "draws", "warmup")}
        fit = model.fit(X, y, seed=seed, progress=False, **options)
        if not fit.complete:
            raise KeyboardInterrupt  # or a search would go on to its next fit
        self.fit_ = fit
        return self

    def predict(self, X: Source, return_std: bool = False) -> np.ndarray | tuple[np.ndarray, ...]:
        """The posterior mean, and with `return_std` the sd of a new observation, noise included."""
        check_is_fitted(self)
        rows, posterior = validate_data(self, _unmasked(X, "X"), reset=False), self.fit_.ensemble
        points, moments = posterior.read(rows, observed=True), np.empty((2, len(rows)))
        posterior.warn_if_unreliable(points.x)
        for some in posterior.chunks(len(rows)):
            means, variances = np.broadcast_arrays(*posterior.observation(points[some]).moments())
            moments[:, some] = means.mean(axis=0), np.sqrt(means.var(axis=0) + variances.mean(axis=0))
        return tuple(moments) if return_std else moments[0]


def _unmasked(values: Source, name: str) -> Source:
    """Refuse a masked value, since scikit-learn would drop the mask and use whatever lies under it."""
    if np.ma.is_masked(values):
        count = int(np.ma.count_masked(values))
        raise ValueError(f"{name} has {count} missing (masked) value{'s' * (count > 1)}. Drop those rows.")
    return values


def _options(part: object, path: str) -> dict[str, object]:
    """The options of a specification and of those within it, by their paths."""
    found = {}
    for option, value in part.options.items() if isinstance(part, Specification) else ():
        found[name := f"{path}__{option}"] = value
        found |= _options(_with_parts(name, found[name]), name)
    return found


def _with_parts(path: str, value: object) -> object:
    """An option whose own options can be set. Setting one of a family that was left out states a Gaussian."""
    return Gaussian() if path == "model__family" and value is None else value


def _changed(part: Any, path: str, changes: Mapping[str, object]) -> Any:
    """A copy of a specification with options set by their paths. They are set together, as some need others."""
    options = {}
    for option in dict.fromkeys(name.removeprefix(f"{path}__").partition("__")[0] for name in changes):
        if (name := f"{path}__{option}") not in (known := _options(part, path)):
            raise ValueError(f"Invalid parameter {name!r}. Those of {path}={part!r} are {list(known)}.")
        within = {each: value for each, value in changes.items() if each.startswith(f"{name}__")}
        options[option] = changes.get(name, known[name])
        if within:
            options[option] = _changed(_with_parts(name, options[option]), name, within)
    return part.with_options(**options)
