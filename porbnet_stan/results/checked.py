"""The posterior of a model with Poisson centers, which is checked for misfits whatever method has fitted it."""

import copy
from dataclasses import replace

from porbnet_stan.data.unused import Unused
from porbnet_stan.records import Record
from porbnet_stan.results.fit import Fit
from porbnet_stan.results.misfits import review
from porbnet_stan.results.misfits.finding import Misfit, Review
from porbnet_stan.results.posterior import Posterior


class CheckedPosterior(Posterior):
    """Draws with a review, which a file holds too, since it can rest on columns that the fit does not keep."""

    _review: Review | None = None
    _unused: Unused | None = None
    _inherited: tuple[Misfit, ...] = ()

    def restore_review(self, result: Record) -> None:
        """Take the review from a file's record of the result, if that has one."""
        self._review = Review.from_record(result["review"]) if "review" in result else None

    @property
    def review(self) -> Review:
        """The misfits, which are sought at first use. Checks that are interrupted leave nothing, and run again."""
        if self._review is None:
            self._review = review(self, self._unused, self._inherited)
            self._unused = None
        return self._review

    @property
    def reviewed(self) -> bool:
        return self._review is not None

    def check_against(self, unused: Unused | None) -> None:
        """Let the checks read the table's other columns as they are now. They are kept only until the checks end."""
        self._unused = unused and replace(unused, table=copy.copy(unused.table))

    def inherit_checks(self, earlier: "CheckedPosterior") -> None:
        """Take over the unused columns of an earlier stage of the same fit, or else what it found in them."""
        found = earlier.review.misfits if earlier.reviewed else earlier._inherited
        self._unused, self._inherited = earlier._unused, tuple(each for each in found if each.of_unused)

    def __getstate__(self) -> dict[str, object]:
        if self._unused:  # a pickle must not carry columns that the model does not use
            _ = self.review
        return self.__dict__


class PoRBNetFit(Fit):
    """Posterior draws of a PoRB-Net, an additive model or a B-RBFN."""

    ensemble: CheckedPosterior
