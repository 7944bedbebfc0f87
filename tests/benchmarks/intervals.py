"""How often 95% intervals hold the truth: python tests/benchmarks/intervals.py [REPLICATES]"""

import sys
from pathlib import Path

import numpy as np
from scipy.special import expit

import lci_dask

sys.path.insert(0, str(Path(__file__).parent.parent))
from oracles import bank, exam, subjects, table

N_ROWS = 2000
_, SLOPES, INTERCEPTS = exam(1, 15)


def answers(generator, theta, slopes=SLOPES, guessing=0.0):
    chances = guessing + (1 - guessing) * expit(np.outer(theta, slopes) + INTERCEPTS)
    return generator.random(chances.shape) < chances


def hits(estimates, errors, truth):
    return np.abs(np.asarray(estimates) - truth) < 1.96 * np.asarray(errors)


def item_hits(result):
    items = result.items
    return np.r_[
        hits(items.slope, items.slope_se, SLOPES),
        hits(items.intercept, items.intercept_se, INTERCEPTS),
    ]


def latent_1d(generator):
    x = answers(generator, generator.normal(0.4, 1.2, N_ROWS))
    latent = lci_dask.latent(x, bank(SLOPES, INTERCEPTS)).latent
    return hits(latent.estimate, latent.se, [0.4, 1.44])


def latent_2d(generator):
    latent = lci_dask.latent(*subjects(N_ROWS, 2, 10, generator.integers(2**32))).latent
    return hits(latent.estimate, latent.se, [0.2, 0.2, 1, 0.7, 1])


def items_2pl(generator):
    return item_hits(
        lci_dask.analyze(answers(generator, generator.normal(size=N_ROWS)), stats="g2")
    )


def items_3pl(generator):
    x = answers(
        generator, generator.normal(size=5 * N_ROWS), guessing=expit(generator.normal(-1.5, 1, 15))
    )
    return item_hits(lci_dask.analyze(x, stats="g2", model="3pl"))


def rasch(generator):
    result = lci_dask.analyze(
        answers(generator, generator.normal(0, 1.3, N_ROWS), np.ones(15)), stats="g2", model="rasch"
    )
    variance = hits(result.latent.estimate[1:], result.latent.se[1:], 1.69)
    return np.r_[variance, hits(result.items.intercept, result.items.intercept_se, INTERCEPTS)]


def groups(generator):
    group = np.arange(N_ROWS) % 2
    x = answers(generator, generator.normal(0.5 * group, 1 - 0.2 * group))
    latent = lci_dask.analyze(table(x, g=group), group="g", stats="g2").latent[2:]
    return hits(latent.estimate, latent.se, [0.5, 0.64])


def _survey(generator):
    """Able schools are sampled more often, and weighted down."""
    school, level = np.arange(N_ROWS) // 10, generator.normal(0.2, 0.6, N_ROWS // 10)
    x = answers(generator, level[school] + generator.normal(0, 0.8, N_ROWS))
    weight = np.exp(-0.2 * level / 0.36)[school] * generator.lognormal(0, 0.4, N_ROWS)
    return table(x, school=school, w=weight)


def survey_items(generator):
    return item_hits(lci_dask.analyze(_survey(generator), weight="w", psu="school", stats="g2"))


def survey_latent(generator):
    latent = lci_dask.latent(
        _survey(generator), bank(SLOPES, INTERCEPTS), weight="w", psu="school"
    ).latent
    return hits(latent.estimate, latent.se, [0, 1])


def survey_g2_above_5_percent(generator):
    return (
        lci_dask.analyze(_survey(generator), weight="w", psu="school", stats="g2").pairs.g2_p > 0.05
    )


def plain_g2_above_5_percent(generator):
    return (
        lci_dask.analyze(answers(generator, generator.normal(size=N_ROWS)), stats="g2").pairs.g2_p
        > 0.05
    )


if __name__ == "__main__":
    replicates = int(sys.argv[1]) if sys.argv[1:] else 400
    cases = (latent_1d, latent_2d, items_2pl, rasch, items_3pl, groups, survey_items, survey_latent)
    for case in (*cases, survey_g2_above_5_percent, plain_g2_above_5_percent):
        generator = np.random.default_rng(2027)
        shares = [np.mean(case(generator)) for _ in range(replicates)]
        print(f"{case.__name__:26} {np.mean(shares):.3f} ± {np.std(shares) / replicates**0.5:.3f}")
