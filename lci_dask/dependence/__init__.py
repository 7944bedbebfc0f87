"""The statistics of local dependence, one module each."""
