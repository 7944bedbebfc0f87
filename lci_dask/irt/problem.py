"""What the EM loop climbs."""

from dataclasses import dataclass
from typing import Protocol

from lci_dask.irt.band import Information
from lci_dask.responses.arrays import Floats


@dataclass(frozen=True)
class Point:
    """An E-step's view of the objective."""

    parameters: Floats
    log_likelihood: float
    objective: float  # that, plus any log prior
    gradient: Floats
    information: Information  # of the complete data


class Problem(Protocol):
    @property
    def bounds(self) -> tuple[Floats, Floats]: ...

    @property
    def cheap_information(self) -> bool:
        """Whether the missing information costs only a few passes."""

    def evaluate(self, parameters: Floats) -> Point:
        """One pass over the responses."""

    def missing_information(self, parameters: Floats) -> Floats: ...

    def sampled_information(self, parameters: Floats) -> Floats | None:
        """A rough and cheap figure for the observed information, if there is one."""
