"""The samplers, by the names that users give them."""

from porbnet_stan.sampling.collapsed.sampler import CollapsedSampler
from porbnet_stan.sampling.paper.sampler import PaperSampler

SAMPLERS: dict[str, type[CollapsedSampler | PaperSampler]] = {"collapsed": CollapsedSampler, "paper": PaperSampler}
