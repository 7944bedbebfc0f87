"""Running jobs: the run directory, and the choice of where work happens."""
