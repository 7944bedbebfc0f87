"""What is shown of an ability distribution."""

from lci_dask.report.chapter import Chapter
from lci_dask.report.digest import Section
from lci_dask.report.findings import counted
from lci_dask.workflows.contract import Outcome


def sections(outcome: Outcome, brief: bool) -> list[Section]:
    summary = outcome.summary
    state = "converged" if summary["converged"] else "did not converge"
    title = f"Ability distribution ({state}; log-likelihood {summary['log_likelihood']:,.3f})"
    return [Section.of(title, outcome.tables["latent"])]


def opening(outcome: Outcome) -> list[Chapter]:
    summary, latent = outcome.summary, outcome.tables["latent"]
    sentences = [
        f"{counted(summary['examinees'], 'examinee')} answered {counted(summary['items'], 'item')} "
        "whose parameters are known."
    ]
    means = latent[latent["parameter"] == "mean"].dropna(subset="estimate")
    for name, rows in means.groupby("dimension", sort=False):
        ability = "ability" if name == "theta" else f"ability in {name}"
        low, high = rows.loc[rows["estimate"].idxmin()], rows.loc[rows["estimate"].idxmax()]
        if (rows["note"].fillna("") == "fixed").all():
            sentences.append(f"Mean {ability} was fixed at 0, not estimated.")
        elif len(rows) > 1:
            sentences.append(
                f"Mean {ability} runs from {low['estimate']:.2f} ({low['group']}) to "
                f"{high['estimate']:.2f} ({high['group']}) over {len(rows):,} groups."
            )
        else:
            sentences.append(f"Their mean {ability} is {low['estimate']:.2f}.")
    if not summary["converged"]:
        sentences.append("The fit did not converge, so this is provisional.")
    return [Chapter("Finding", [" ".join(sentences)])]


def chapters(outcome: Outcome) -> list[Chapter]:
    # The terminal's tables do not wait for Matplotlib.
    from lci_dask.report.distributions import distribution_pictures

    pictures, tables = distribution_pictures(outcome.tables), sections(outcome, brief=False)
    return [*opening(outcome), Chapter("Ability", pictures=pictures, tables=tables)]
