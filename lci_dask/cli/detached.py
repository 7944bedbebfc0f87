"""The commands for jobs that outlive their shell."""

import typer

app = typer.Typer()
