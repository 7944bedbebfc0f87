"""Jobs that read an exam's responses."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from lci_dask.settings.base import Bits, Job, Location, Statistics, Texts


def _known_scaling(value: float) -> float:
    if value not in (1, 1.7):
        raise ValueError("it should be 1 or 1.7")
    return value


Scaling = Annotated[float, AfterValidator(_known_scaling)]


class ExamJob(Job):
    """A job that reads responses."""

    path_keys = (*Job.path_keys, "input")
    # The input's fingerprint stands for its path.
    incidental_keys = (*Job.incidental_keys, "input")

    input: Location | None = None
    items: Texts = ()
    exclude: Texts = ()
    id: str | None = None
    missing: Texts = ()
    encoding: str | None = None


class AnalyzeJob(ExamJob):
    kind: Literal["analyze"] = "analyze"
    stats: Statistics = ("lci", "q3", "g2")
    epsilon: Bits | None = None
    scaling: Scaling | None = None
    max_passes: Annotated[int, Field(ge=1, le=100_000)] = 500

    def model_post_init(self, _context: Any) -> None:
        if self.epsilon is not None and "lci" not in self.stats:
            raise ValueError("epsilon is LCI's threshold: add lci to stats, or drop epsilon")
