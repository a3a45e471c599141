"""Where the package keeps what it downloads and compiles."""

import os
from pathlib import Path

from platformdirs import user_cache_path

CACHE_VARIABLE = "PORBNET_STAN_CACHE"


def cache_path() -> Path:
    """Return the path of the cache folder, which need not exist yet."""
    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("porbnet-stan")).absolute()
