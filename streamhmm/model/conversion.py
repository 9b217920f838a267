"""A model's fields from one of hmmlearn's, read by attribute so that it need not be installed."""

from typing import Any

import numpy as np

from streamhmm.errors import ModelError
from streamhmm.model.checks import is_positive_definite

_RIDGE = 1e-7  # what hmmlearn adds to the diagonal of a singular covariance when it scores


def from_hmmlearn(
    fitted: Any, states: list[str] | None, features: list[str] | None
) -> dict[str, Any]:
    families = {kind.__name__ for kind in type(fitted).__mro__}
    try:
        emission, size = _emission(fitted, families)
        start, transitions = np.asarray(fitted.startprob_), np.asarray(fitted.transmat_)
    except AttributeError:
        raise ModelError(f"this {type(fitted).__name__} has not been fitted") from None
    except (ValueError, IndexError) as error:
        if isinstance(error, ModelError):
            raise
        kind = type(fitted).__name__
        raise ModelError(f"the arrays of this {kind} do not match in shape: {error}") from None
    return {
        "states": states or numbered("state_", len(start)),
        "start": start.tolist(),
        "transitions": transitions.tolist(),
        "emissions": [
            {"features": features or numbered("x", size)}
            | {name: np.asarray(value).tolist() for name, value in emission.items()}
        ],
    }


def numbered(prefix: str, count: int) -> list[str]:
    """Names for what the user did not name."""
    return [f"{prefix}{number}" for number in range(count)]


def _emission(fitted: Any, families: set[str]) -> tuple[dict[str, Any], int]:
    if "CategoricalHMM" in families:
        symbols = np.arange(np.shape(fitted.emissionprob_)[1])
        return {"kind": "categorical", "symbols": symbols, "probabilities": fitted.emissionprob_}, 1
    if "PoissonHMM" in families:
        return {"kind": "poisson", "rates": fitted.lambdas_}, np.shape(fitted.lambdas_)[1]
    if families.isdisjoint({"GaussianHMM", "GMMHMM"}):
        known = "CategoricalHMM, GaussianHMM, GMMHMM or PoissonHMM"
        raise ModelError(f"cannot convert a {type(fitted).__name__}; give a {known}")
    means, structure = np.asarray(fitted.means_), fitted.covariance_type
    emission: dict[str, Any] = {"kind": "gaussian", "means": means}
    if "GMMHMM" in families:
        emission |= {"kind": "mixture", "weights": fitted.weights_}
        spread = np.asarray(fitted.covars_)
    else:
        spread = np.asarray(fitted._covars_)  # the public one needs n_features, set only by use
    if structure in ("diag", "spherical"):
        emission["variances"] = np.broadcast_to(spread.reshape(*means.shape[:-1], -1), means.shape)
    else:
        spread = np.expand_dims(spread, -3) if structure == "tied" else spread
        matrices = np.broadcast_to(spread, (*means.shape, means.shape[-1])).astype(float)
        for index in np.ndindex(means.shape[:-1]):
            if not is_positive_definite(matrices[index]):
                matrices[index] += _RIDGE * np.eye(means.shape[-1])
        emission["covariances"] = matrices
    return emission, means.shape[-1]
