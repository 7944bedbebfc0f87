"""The methods paragraph, written to be quoted."""

import platform
from importlib.metadata import version
from typing import TYPE_CHECKING, cast

from lci_dask.settings.base import Job
from lci_dask.settings.exam import AnalyzeJob, FittingJob, LatentJob
from lci_dask.version import __version__

if TYPE_CHECKING:
    from lci_dask.settings.simulation import StudyJob

_LIBRARIES = {"numpy": "NumPy", "scipy": "SciPy", "numba": "Numba", "dask": "Dask"}
_PAPER = "Ueno's Bayesian network IRT model"
_STATISTICS = {
    "lci": "LCI is the latent conditional independence index: the mutual information of two items "
    "given all other responses, in bits.",
    "q3": "Q3 (Yen, 1984) correlates residuals at the EAP ability; adjusted Q3 subtracts its mean "
    "over pairs.",
    "g2": "G² (Chen and Thissen, 1997) compares each pair's table with the one the model expects.",
}
_DISTRIBUTIONS = {
    "normal": "A normal ability distribution was estimated by EM",
    "histogram": "A free-form ability distribution was estimated by EM",
    "standard": "Ability was taken as standard normal",
}


def methods(job: Job) -> list[str]:
    libraries = ", ".join(f"{label} {version(name)}" for name, label in _LIBRARIES.items())
    sentences = [
        *(_analysis(job) if isinstance(job, AnalyzeJob) else ()),
        *(_latent(job) if isinstance(job, LatentJob) else ()),
        *(_design(job) if isinstance(job, FittingJob) else ()),
        *(_study(cast("StudyJob", job)) if job.kind == "study" else ()),
        f"Computed with lci-dask {__version__} (Python {platform.python_version()}, {libraries}).",
    ]
    return [" ".join(sentences)]


def _analysis(job: AnalyzeJob) -> list[str]:
    model = "the Rasch" if job.model == "rasch" else f"a {job.model.upper()}"
    sentences = [
        f"Items were calibrated under {model} model by marginal maximum likelihood."
        if job.parameters is None
        else "Item parameters were taken as known."
    ]
    if "network" in job.stats or job.bootstrap:
        sentences.append(
            f"Local dependence was judged with {_PAPER}, in which an answer may shift another "
            "item's log odds; each pair was tested given ability and the other dependencies. A "
            f"pair is dependent if it is significant at a family-wise {job.alpha:g} (Bonferroni) "
            f"and its conditional mutual information is at least {job.min_effect:g} bits, "
            "negligible if a one-sided 95% bound lies below that, and otherwise inconclusive."
        )
    sentences += [text for name, text in _STATISTICS.items() if name in job.stats]
    if job.epsilon is not None:
        sentences.append(f"The LCI test used a threshold of {job.epsilon:g} bits.")
    if job.bootstrap:
        sentences.append(
            f"Thresholds at {job.bootstrap_alpha:g} for each pair come from {job.bootstrap:,} "
            f"parametric bootstrap draws (seed {job.seed})."
        )
    return sentences


def _latent(job: LatentJob) -> list[str]:
    return [f"{_DISTRIBUTIONS[job.distribution]}, with the item parameters held fixed."]


def _design(job: FittingJob) -> list[str]:
    uses = {
        f"Each group of {job.group!r} had its own ability distribution.": job.group,
        f"Examinees were weighted by {job.weight!r}.": job.weight,
        f"Standard errors allow for sampling by {job.psu!r}.": job.psu,
        f"Omitted responses counted as {job.omitted_as}.": job.omitted,
        f"Items not reached counted as {job.not_reached_as}.": job.not_reached,
    }
    return [sentence for sentence, used in uses.items() if used]


def _study(job: "StudyJob") -> list[str]:
    return [
        f"Responses were drawn from {_PAPER} with seed {job.seed}. The dependency ratio is the "
        "share of truly dependent pairs that a test flags, and the independency ratio the share "
        "of truly independent pairs that it leaves alone."
    ]
