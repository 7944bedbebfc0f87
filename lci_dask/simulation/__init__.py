"""Drawing exams from a Bayesian network IRT model, and scoring tests against the truth."""
