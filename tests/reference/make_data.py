"""Write the simulated exams that `fit.R` and the tests both read. Run it in this folder."""

import numpy as np
import pandas as pd
from scipy.special import expit

generator = np.random.default_rng(1996)
N_ROWS, N_ITEMS = 3000, 12
NAMES = [f"Q{number}" for number in range(1, N_ITEMS + 1)]
slopes = generator.uniform(0.8, 2, N_ITEMS).round(2)
intercepts = (-slopes * generator.uniform(-1.5, 1.5, N_ITEMS)).round(2)


def answers(logits, guessing=0.0):
    right = generator.random(logits.shape) < guessing + (1 - guessing) * expit(logits)
    return (
        pd.DataFrame(right, columns=NAMES)
        .astype("Int8")
        .mask(generator.random(logits.shape) < 0.03)
    )


if __name__ == "__main__":
    group = generator.integers(3, size=N_ROWS)
    theta = generator.normal(np.array([0, 0.6, -0.4])[group], np.array([1, 0.8, 1.3])[group])
    exam = answers(np.outer(theta, slopes) + intercepts, guessing=0.15)
    weight = generator.lognormal(-0.3 * theta, 0.4).round(2)
    exam.assign(group=np.array(list("abc"))[group], weight=weight).to_csv("one.csv.gz", index=False)

    for size in (2, 3):
        loadings = np.eye(size)[np.arange(N_ITEMS) % size] * slopes[:, None]
        loadings[0, 1] = loadings[size + 1, 0] = 0.6
        covariance = 0.6 + np.diag(np.linspace(0.3, 0.7, size))
        theta = generator.multivariate_normal(np.linspace(-0.3, 0.4, size), covariance, N_ROWS)
        answers(theta @ loadings.T + intercepts).to_csv(f"dimensions{size}.csv.gz", index=False)
        bank = pd.DataFrame(loadings, columns=[f"slope_{name}" for name in "xyz"[:size]])
        bank.assign(item=NAMES, intercept=intercepts).to_csv(f"bank{size}.csv", index=False)
