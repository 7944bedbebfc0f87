"""What a job may say, and its defaults: one model for the command line, TOML and Python."""
