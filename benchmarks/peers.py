"""The models that the benchmarks compare against."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel


class StationaryGP:
    """scikit-learn's GP with a squared exponential kernel and noise, fitted from six starts."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self.origin, self.unit = x.min(axis=0), np.ptp(x, axis=0)
        signal = ConstantKernel(1, (1e-2, 1e3)) * RBF(0.1, (1e-3, 10))
        self.regressor = GaussianProcessRegressor(
            signal + WhiteKernel(0.1, (1e-6, 10)), normalize_y=True, n_restarts_optimizer=5, random_state=0
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            self.regressor.fit(self._scaled(x), y)

    def log_predictive_density(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        mean, sd = self.regressor.predict(self._scaled(x), return_std=True)
        return -0.5 * ((y - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))

    def _scaled(self, x: np.ndarray) -> np.ndarray:
        return ((x - self.origin) / self.unit).reshape(len(x), -1)
