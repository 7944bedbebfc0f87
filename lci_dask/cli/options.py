"""The options that commands share. Defaults and checks are in `settings`."""

from typing import Annotated, Any

import typer


def _option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(
        *names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False
    )


Input = Annotated[
    str, typer.Argument(metavar="INPUT", help="A Parquet or CSV file, or a folder of them.")
]

Items = Annotated[
    list[str] | None, _option("Columns", "GLOB", "The item columns; repeatable. Default: all.")
]
Exclude = Annotated[list[str] | None, _option("Columns", "GLOB", "Not items; repeatable.")]
Id = Annotated[str | None, _option("Columns", "COL", "The examinee's identifier.", "--id")]
Group = Annotated[str | None, _option("Columns", "COL", "Each group has its own distribution.")]
Weight = Annotated[str | None, _option("Columns", "COL", "Sampling weights.", "--weight")]
Count = Annotated[str | None, _option("Columns", "COL", "Examinees that a row stands for.")]
Psu = Annotated[str | None, _option("Columns", "COL", "The school or other sampling unit.")]

Missing = Annotated[
    list[str] | None, _option("Scoring", "CODE", "A code for 'not presented'; repeatable.")
]
Encoding = Annotated[
    str | None, _option("Scoring", "NAME", "A text file's encoding. Default: detected.")
]
Decimal = Annotated[
    str | None, _option("Scoring", ".|,", "The decimal mark of weights and counts, if unclear.")
]

Stats = Annotated[
    str | None, _option("Analysis", "LIST", "Any of lci,q3,g2,network. Default: all.")
]
ItemModel = Annotated[
    str | None, _option("Analysis", "rasch|2pl|3pl", "Behind Q3 and G². Default: 2pl.")
]
Parameters = Annotated[str | None, _option("Analysis", "FILE", "Known item parameters.")]
Alpha = Annotated[
    float | None, _option("Analysis", "A", "The family-wise error rate. Default: 0.05.")
]
MinEffect = Annotated[
    float | None, _option("Analysis", "BITS", "The least dependence that matters. Default: 0.002.")
]
Keep = Annotated[
    list[str] | None, _option("Analysis", "GLOB", "Never suggest removing these; repeatable.")
]
Bootstrap = Annotated[
    int | None, _option("Analysis", "B", "Set LCI's thresholds, and p-values, from B draws.")
]
BootstrapAlpha = Annotated[
    float | None, _option("Analysis", "A", "The bootstrap's level for a pair. Default: 0.01.")
]
Distribution = Annotated[
    str | None,
    _option("Analysis", "KIND", "normal (default), histogram, or standard: fixed at N(0, 1)."),
]
Nodes = Annotated[
    int | None, _option("Analysis", "N", "Integration nodes along each of several dimensions.")
]
Epsilon = Annotated[
    float | None, _option("Analysis", "E", "Apply the paper's test, LCI >= E (bits).")
]
Scaling = Annotated[
    float | None, _option("Analysis", "1|1.7", "The constant in slope = constant x a.")
]
Seed = Annotated[int | None, _option("Analysis", "S", "The seed of all random draws.")]
MaxPasses = Annotated[
    int | None, _option("Analysis", "N", "Give up on the fit after N passes. Default: 500.")
]

Out = Annotated[str, _option("Output", "RUN", "The run directory.")]
OptionalOut = Annotated[str | None, _option("Output", "RUN", "The run directory.")]
Abilities = Annotated[bool, _option("Output", None, "Score every examinee.", "--abilities")]
NoReport = Annotated[bool, _option("Output", None, "Do not write report.html.", "--no-report")]
Overwrite = Annotated[bool, _option("Output", None, "Replace an earlier run.", "--overwrite")]

Scheduler = Annotated[
    str | None, _option("Compute", "ADDRESS", "A running Dask scheduler. Default: this machine.")
]
Workers = Annotated[int | None, _option("Compute", "N", "Cores of this machine. Default: all.")]
ChunkRows = Annotated[int | None, _option("Compute", "N", "Rows in a chunk. Default: by size.")]


def given(parameters: dict[str, Any]) -> dict[str, Any]:
    """The options that the user typed."""
    return {
        key: value
        for key, value in parameters.items()
        if value is not None and value is not False and value not in ([], ())
    }
