"""What is shown of an ability distribution."""

from lci_dask.report.digest import Section
from lci_dask.workflows.contract import Outcome


def sections(outcome: Outcome, brief: bool) -> list[Section]:
    summary = outcome.summary
    state = "converged" if summary["converged"] else "did not converge"
    title = f"Ability distribution ({state}; log-likelihood {summary['log_likelihood']:,.3f})"
    shown = [Section.of(title, outcome.tables["latent"])]
    if not brief and "density" in outcome.tables:
        density = outcome.tables["density"]
        shown.append(Section.of("Weights from 0.0005 up", density[density["weight"] >= 5e-4]))
    return shown
