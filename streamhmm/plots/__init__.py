"""Pictures of models and of decoded readings, as matplotlib figures."""

from streamhmm.plots.graph import plot_model
from streamhmm.plots.lattice import plot_trellis
from streamhmm.plots.timeline import plot_states

__all__ = ["plot_model", "plot_states", "plot_trellis"]
