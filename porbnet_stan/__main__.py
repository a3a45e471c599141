"""``python -m porbnet_stan`` is the ``porbnet-stan`` command."""

import sys

from porbnet_stan.cli import main

if __name__ == "__main__":
    sys.exit(main())
