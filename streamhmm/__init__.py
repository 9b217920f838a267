"""Decode hidden states from live, noisy streams. Names import on first use, to start quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamhmm.errors import ModelError, ObservationError
    from streamhmm.inference.commits import Commit, Commits, Reason
    from streamhmm.inference.decoder import Decoder
    from streamhmm.inference.offline import filtered, log_likelihood, posteriors, viterbi
    from streamhmm.inference.sampling import sample
    from streamhmm.learning.evaluation import evaluate
    from streamhmm.learning.fitting import fit
    from streamhmm.learning.training import FitResult
    from streamhmm.model.model import Model

__all__ = [
    "Commit",
    "Commits",
    "Decoder",
    "FitResult",
    "Model",
    "ModelError",
    "ObservationError",
    "Reason",
    "evaluate",
    "filtered",
    "fit",
    "log_likelihood",
    "posteriors",
    "sample",
    "viterbi",
]
__version__ = "0.2.0.dev0"

_HOMES = {
    "errors": ("ModelError", "ObservationError"),
    "inference.commits": ("Commit", "Commits", "Reason"),
    "inference.decoder": ("Decoder",),
    "inference.offline": ("filtered", "log_likelihood", "posteriors", "viterbi"),
    "inference.sampling": ("sample",),
    "learning.evaluation": ("evaluate",),
    "learning.fitting": ("fit",),
    "learning.training": ("FitResult",),
    "model.model": ("Model",),
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"streamhmm.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module 'streamhmm' has no attribute {name!r}")

    def __dir__():
        return __all__
