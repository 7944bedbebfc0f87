"""Each kind of job as its steps in order."""
