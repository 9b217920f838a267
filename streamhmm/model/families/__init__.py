"""The emission families, one a file. Nothing outside this package branches on the family.

To add one, subclass `Emission` in a new file and list it in `Family`.
"""

from typing import get_args

from streamhmm.model.families.categorical import Categorical
from streamhmm.model.families.emission import Emission
from streamhmm.model.families.gaussian import Gaussian
from streamhmm.model.families.mixture import Mixture
from streamhmm.model.families.poisson import Poisson
from streamhmm.model.families.scores import Scores
from streamhmm.model.families.student import StudentT

Family = Categorical | Gaussian | Poisson | Mixture | StudentT | Scores

BY_KIND: dict[str, type[Emission]] = {
    family.model_fields["kind"].default: family for family in get_args(Family)
}
