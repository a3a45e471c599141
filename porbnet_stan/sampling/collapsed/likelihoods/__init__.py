"""Each family's own move, after which its likelihood is Gaussian, with a precision and a response for each row.

A file in this folder names the family that it serves through `base.move_for`, and nothing else needs to list it.
"""

from importlib import import_module
from pkgutil import iter_modules

from porbnet_stan.sampling.collapsed.likelihoods.base import likelihood_for

__all__ = ["likelihood_for"]

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
