"""Slow, plain versions of the statistics, written from the equations, and data to try them on."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp

from lci_dask.responses.chunk import Chunk, Rows
from lci_dask.responses.matrix import MemoryMatrix

NODES = np.linspace(-8, 8, 321)


def exam(n_rows, n_items, seed=0, missing=0.0, guessing=0.0, theta=None):
    """Responses with NaN for missing, and the slopes and intercepts behind them."""
    generator = np.random.default_rng(seed)
    slopes = generator.uniform(0.8, 2, n_items)
    intercepts = -slopes * generator.uniform(-1.5, 1.5, n_items)
    theta = generator.normal(size=n_rows) if theta is None else theta
    chances = guessing + (1 - guessing) * expit(theta[:, None] * slopes + intercepts)
    x = (generator.random((n_rows, n_items)) < chances).astype(float)
    x[generator.random(x.shape) < missing] = np.nan
    return x, slopes, intercepts


def responses(*args, **kwargs):
    return exam(*args, **kwargs)[0]


def in_memory(x, **design):
    return MemoryMatrix(Chunk.of(Rows.from_flags(~np.isnan(x), x == 1, **design), x.shape[1]))


def naive_lci(x, i, j, group=None):
    """Eq. 22 and the coverage, by grouping on all other items."""
    others = np.nan_to_num(np.delete(x, [i, j], axis=1), nan=2).astype(np.int8)
    strata = defaultdict(Counter)
    for row in np.flatnonzero(~np.isnan(x[:, i] + x[:, j])):
        strata[others[row].tobytes(), group is None or group[row]][x[row, i], x[row, j]] += 1
    information = covered = everyone = 0
    for table in strata.values():
        size = table.total()
        everyone += size
        covered += size if size > 1 else 0
        for (a, b), cell in table.items():
            margins = (table[a, 0] + table[a, 1]) * (table[0, b] + table[1, b])
            information += cell * math.log2(cell * size / margins)
    return (information / everyone, covered / everyone) if everyone else (np.nan, np.nan)


def curves(slopes, intercepts, theta, guessing=0.0):
    chances = guessing + (1 - guessing) * expit(np.outer(theta, slopes) + intercepts)
    return chances.clip(1e-300, 1 - 1e-16)


def log_joint(x, slopes, intercepts, guessing=0.0, mean=0.0, variance=1.0):
    """(rows, nodes); `mean` and `variance` may differ by row."""
    chances = curves(slopes, intercepts, NODES, guessing).T
    prior = -((NODES - np.reshape(mean, (-1, 1))) ** 2) / (2 * np.reshape(variance, (-1, 1)))
    prior -= logsumexp(prior, axis=1, keepdims=True)
    return (x == 1) @ np.log(chances) + (x == 0) @ np.log1p(-chances) + prior


def log_marginals(*args, **kwargs):
    return logsumexp(log_joint(*args, **kwargs), axis=1)


def posteriors(*args, **kwargs):
    joint = log_joint(*args, **kwargs)
    return np.exp(joint - logsumexp(joint, axis=1, keepdims=True))


def naive_pairs(x, slopes, intercepts, guessing=0.0, mean=0.0, variance=1.0, weight=None):
    """(pairs, 3): Q3 (eq. 3), G² (eq. 4 and 5) and X²."""
    weight = np.ones(len(x)) if weight is None else weight
    abilities = posteriors(x, slopes, intercepts, guessing, mean, variance) @ NODES
    residuals = x - curves(slopes, intercepts, abilities, guessing)
    priors = posteriors(np.full_like(x, np.nan), slopes, intercepts, 0.0, mean, variance)
    right = curves(slopes, intercepts, NODES, guessing)
    found = []
    for i, j in itertools.combinations(range(x.shape[1]), 2):
        both = ~np.isnan(x[:, i] + x[:, j])
        shares = weight[both] * both.sum() / weight[both].sum()
        spread = np.cov(residuals[both, i], residuals[both, j], aweights=shares)
        g2 = x2 = 0
        for a, b in itertools.product((0, 1), repeat=2):
            seen = shares @ ((x[both, i] == a) & (x[both, j] == b))
            chance = abs(1 - a - right[:, i]) * abs(1 - b - right[:, j])
            expected = shares @ priors[both] @ chance
            g2 += 2 * seen * math.log(seen / expected) if seen else 0
            x2 += (seen - expected) ** 2 / expected
        found.append((spread[0, 1] / math.sqrt(spread[0, 0] * spread[1, 1]), g2, x2))
    return np.array(found)


def hessian(function, point, step=1e-3):
    steps = step * np.eye(len(point))
    second = np.empty((len(point),) * 2)
    for (i, a), (j, b) in itertools.combinations_with_replacement(enumerate(steps), 2):
        alike = function(point + a + b) + function(point - a - b)
        second[i, j] = second[j, i] = alike - function(point + a - b) - function(point - a + b)
    return second / (4 * step**2)


def bank(slopes, intercepts, guessing=0.0):
    """The parameter table of an array's columns; `slopes` is (items,) or (items, dimensions)."""
    names = ["slope"] if slopes.ndim == 1 else [f"slope_d{at}" for at in range(slopes.shape[1])]
    table = pd.DataFrame(slopes, columns=names)
    return table.assign(item=item_names(len(slopes)), intercept=intercepts, guessing=guessing)


def item_names(n_items):
    return [f"X{number}" for number in range(1, n_items + 1)]


def table(x, **columns):
    return pd.DataFrame(x, columns=item_names(x.shape[1])).assign(**columns)


def subjects(n_rows, size, per_subject, seed=0, guessing=0.0, crossed=0, correlation=0.7):
    """An exam of several subjects, each with a mean of 0.2, and its parameter table."""
    generator = np.random.default_rng(seed)
    _, own, intercepts = exam(1, size * per_subject, seed)
    slopes = np.eye(size)[np.arange(len(own)) % size] * own[:, None]
    slopes[:crossed] += 0.5 * np.eye(size)[(np.arange(crossed) + 1) % size]
    covariance = correlation + (1 - correlation) * np.eye(size)
    theta = generator.multivariate_normal(np.full(size, 0.2), covariance, n_rows)
    chances = guessing + (1 - guessing) * expit(theta @ slopes.T + intercepts)
    return 1.0 * (generator.random(chances.shape) < chances), bank(slopes, intercepts, guessing)
