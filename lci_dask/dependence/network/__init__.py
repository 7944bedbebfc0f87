"""Learn the paper's Bayesian network IRT model, and test each pair given the other arcs."""
