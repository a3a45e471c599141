"""The move of the Student-t family."""

import numpy as np

from porbnet_stan.families.student_t import StudentT
from porbnet_stan.parameters.hyperparameters import Values
from porbnet_stan.sampling.collapsed.likelihoods.base import move_for
from porbnet_stan.sampling.collapsed.likelihoods.uneven import UnevenNoise


@move_for(StudentT)
class StudentLikelihood(UnevenNoise):
    """Student's t is a Gaussian whose precision has a Gamma factor in each row.

    Those factors are integrated out of the family's other moves, and drawn last.
    """

    def _df(self, values: Values) -> float:
        return values["df"]

    def _mixing(self, squares: np.ndarray, values: Values, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_gamma((values["df"] + 1) / 2, len(squares)) * 2 / (values["df"] + squares)
