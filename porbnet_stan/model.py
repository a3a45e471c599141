"""The PoRB-Net: what a user specifies, and what can be done with it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from porbnet_stan.covariance import prior_covariance
from porbnet_stan.data import check_aligned, check_varies, read_column, read_training
from porbnet_stan.families import Gaussian
from porbnet_stan.fitting import FitOptions, fit_model
from porbnet_stan.intensity import CoxIntensity, Intensity
from porbnet_stan.priors import Setting, check_setting
from porbnet_stan.resolve import Resolved, resolve
from porbnet_stan.results.porbnet import PoRBNetFit, PriorDraws
from porbnet_stan.sampling.simulate import simulate_prior
from porbnet_stan.validation import check_count, check_interval, check_number, resolve_seed


@dataclass(frozen=True, kw_only=True)
class PoRBNet:
    """A radial basis function network whose centers are a Poisson process (Coker et al., 2020).

    f(x) = b + Σ w_k exp(−(x − c_k)² / lengthscale(c_k)²). A number fixes a quantity, a prior from
    `porbnet_stan.priors` learns it, and leaving it out gives a default scaled to the data. All are in the
    units of the data.

    Parameters
    ----------
    intensity : CoxIntensity, ConstantIntensity or FixedIntensity
        How the lengthscale changes along x. By default that is learned.
    family : Gaussian
        The noise.
    amplitude : float or prior, optional
        The prior sd of f − b. The default is ``LogNormal(median=y.std(), sigma=0.6)``.
    bias_mean, bias_sd : float, optional
        The normal prior of b. The defaults are the mean and sd of y.
    s0 : float
        There are √2 / s0 units to a lengthscale. A smaller s0 is nearer a Gaussian process, and slower.
    region : (float, float), optional
        The interval that holds the centers, and so the one in which f can be predicted. By default it
        reaches past each end of x by a quarter of the range, or up to the whole range for very smooth data.
    """

    intensity: Intensity = field(default_factory=CoxIntensity)
    family: Gaussian = field(default_factory=Gaussian)
    amplitude: Setting | None = None
    bias_mean: float | None = None
    bias_sd: float | None = None
    s0: float = 1.0
    region: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.intensity, Intensity):
            raise TypeError(
                "intensity must be pn.CoxIntensity(...), pn.ConstantIntensity(...) or pn.FixedIntensity(...), "
                f"not {self.intensity!r}."
            )
        if not isinstance(self.family, Gaussian):
            raise TypeError(f"family must be pn.Gaussian(...), not {self.family!r}.")
        check_setting("amplitude", self.amplitude)
        check_number("s0", self.s0)
        if self.bias_mean is not None:
            check_number("bias_mean", self.bias_mean, positive=False)
        if self.bias_sd is not None:
            check_number("bias_sd", self.bias_sd)
        if self.region is not None:
            object.__setattr__(self, "region", check_interval("region", self.region))

    def fit(
        self,
        x: Any,
        y: Any,
        *,
        data: Any = None,
        chains: int = 4,
        cores: int | None = None,
        draws: int | None = None,
        warmup: int | None = None,
        seed: int | None = None,
        progress: bool = True,
        sampler: str = "collapsed",
        engine: str = "auto",
    ) -> PoRBNetFit:
        """Sample the posterior. Warns with `ConvergenceWarning` if the chains have not converged.

        Parameters
        ----------
        x, y : array_like or str
            Numbers, of shape (rows,), or names of columns of `data`.
        data : DataFrame, optional
        chains : int
        cores : int, optional
            Processes to use; by default, one for each chain or processor. The draws do not depend on it.
        draws : int, optional
            For each chain. By default, sampling goes on until `Fit.diagnose` passes or a limit is reached.
        warmup : int, optional
            Sweeps of each chain that adapt the sampler and are dropped: 300, or 500 for the paper's sampler.
        seed : int, optional
        progress : bool
            Whether to show a progress bar.
        sampler : {"collapsed", "paper"}
            Both have the same posterior. The paper's is far slower.
        engine : {"auto", "resident", "cmdstanpy"}
            How Stan is run. "auto" keeps it loaded if that builds, and otherwise goes through cmdstanpy.
        """
        options = FitOptions(chains, cores, draws, warmup, resolve_seed(seed), progress, sampler, engine)
        return fit_model(self, resolve(self, *read_training(x, y, data)), options)._warn_unless_converged()

    def sample_prior(
        self, x: Any, y: Any = None, *, data: Any = None, draws: int = 1000, seed: int | None = None
    ) -> PriorDraws:
        """Independent draws from the prior. Stan is not needed.

        Parameters
        ----------
        x, y, data
            As for `fit`, but only to scale the defaults. Without y, they suit a mean of 0 and an sd of 1.
        draws : int
        seed : int, optional
        """
        check_count("draws", draws)
        rng = np.random.default_rng(resolve_seed(seed))
        resolved = self._resolve(x, y, data)
        return PriorDraws(resolved, simulate_prior(resolved.prior, draws, rng), chains=1)

    def prior_covariance(self, x: Any, y: Any = None, *, data: Any = None, edges: bool = True) -> np.ndarray:
        """The exact prior covariance of f at x, for a `ConstantIntensity` with a fixed lengthscale.

        Parameters
        ----------
        x, y, data
            As for `sample_prior`.
        edges : bool
            Whether to allow for the edges of the region (eq. 9) or take it as unbounded (eq. 10).

        Returns
        -------
        ndarray
            Of shape (points, points), in squared units of y.
        """
        return prior_covariance(self._resolve(x, y, data), edges)

    def _resolve(self, x: Any, y: Any, data: Any) -> Resolved:
        inputs = read_column(x, "x", data)
        check_varies(inputs)
        if y is None:
            return resolve(self, inputs, None)
        response = read_column(y, "y", data)
        check_aligned(inputs, response)
        check_varies(response)
        return resolve(self, inputs, response)
