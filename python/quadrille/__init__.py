"""Inference on discrete energies with very large, sparse factors.

Build a `FactorGraph`, then call `minimize` for a labelling with a bound, or `log_partition` and `marginals` for sums.
Everything is a cost, added and minimised, and inf forbids.

Every solver takes these keywords beside its own, works without the interpreter's lock, and stops at Ctrl-C:

threads
    0 takes every core.
time_limit
    Seconds, after which it returns its best answer so far. None is no limit.
progress
    Called with a `Progress` after each iteration, and about twenty times a second within a long one. It returns False
    to stop the solver.
memory_limit
    Bytes, beyond the graph's own.
"""

from . import _core
from ._core import *  # noqa: F403 - the extension's names are the package's
from .errors import *  # noqa: F403
from .files import *  # noqa: F403
from .results import *  # noqa: F403

__version__: str = _core.version
