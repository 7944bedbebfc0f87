"""The options that commands share. Defaults and checks are in `settings`."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args

import typer

Command = Callable[..., None]
_PANELS = (None, "Columns", "Format", "Scoring", "Analysis", "Output", "Compute")


def _option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(
        *names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False
    )


JobFile = Annotated[str, typer.Argument(metavar="JOB.toml", help="The job file.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key; repeatable."),
]
Input = Annotated[
    str,
    typer.Argument(metavar="INPUT", help="A file of responses, a folder of them, or a data set."),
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

ItemInfo = Annotated[
    str | None, _option("Columns", "FILE", "A table of item, label, passage and subject.")
]
Subject = Annotated[str | None, _option("Columns", "NAME", "Only this subject's items.")]
Carry = Annotated[
    list[str] | None, _option("Columns", "COL", "Keep this column as it is; repeatable.")
]

Encoding = Annotated[
    str | None, _option("Format", "NAME", "A text file's encoding. Default: detected.")
]
Delimiter = Annotated[
    str | None, _option("Format", "CHAR|tab", "A text file's separator. Default: detected.")
]
Decimal = Annotated[
    str | None, _option("Format", ".|,", "The decimal mark of weights and counts, if unclear.")
]
Sheet = Annotated[str | None, _option("Format", "NAME", "A workbook's sheet. Default: the first.")]
Layout = Annotated[
    str | None, _option("Format", "FILE", "Fixed-width text: a table of name, start and width.")
]
ItemColumn = Annotated[str | None, _option("Format", "COL", "Long form: each row's item.")]
ResponseColumn = Annotated[str | None, _option("Format", "COL", "Long form: each row's response.")]
Heading = Annotated[
    list[str] | None,
    _option("Format", "NAME=COL", "What the key and other tables call a column; repeatable."),
]

Where = Annotated[
    list[str] | None, _option("Scoring", "COL=VALUE", "Only these rows (or !=); repeatable.")
]
Missing = Annotated[
    list[str] | None, _option("Scoring", "CODE", "A code for 'not presented'; repeatable.")
]
Omitted = Annotated[
    list[str] | None, _option("Scoring", "CODE|blank", "A code for 'skipped'; repeatable.")
]
NotReached = Annotated[
    list[str] | None,
    _option("Scoring", "CODE|trailing", "A code for 'not reached', or omissions at the end."),
]
Wrong = Annotated[
    list[str] | None, _option("Scoring", "CODE|other", "A further wrong answer; repeatable.")
]
OmittedAs = Annotated[str | None, _option("Scoring", "wrong|missing", "Default: wrong.")]
NotReachedAs = Annotated[str | None, _option("Scoring", "wrong|missing", "Default: missing.")]
Key = Annotated[
    str | None, _option("Scoring", "FILE", "A table of item, key, booklet and position.", "--key")
]
Answers = Annotated[str | None, _option("Scoring", "COL", "One string of answers an examinee.")]
Booklet = Annotated[str | None, _option("Scoring", "COL", "The examinee's booklet in the key.")]
Variant = Annotated[str | None, _option("Scoring", "COL", "The examinee's optional items.")]
ByPosition = Annotated[
    bool, _option("Scoring", None, "Columns are positions, whatever their names.", "--by-position")
]
FullCredit = Annotated[
    str | None, _option("Scoring", "max|FILE", "The partial-credit score that counts as right.")
]
DryRun = Annotated[
    bool, _option("Scoring", None, "Only list each item's codes and scores.", "--dry-run")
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
Examinees = Annotated[int | None, _option("Analysis", "N", "How many rows. Default: 10,000.")]
Replicate = Annotated[
    int | None, _option("Analysis", "R", "Draw this replicate of a study. Default: 0.")
]
MaxPasses = Annotated[
    int | None, _option("Analysis", "N", "Give up on the fit after N passes. Default: 500.")
]

Out = Annotated[str | None, _option("Output", "RUN", "The run directory.")]
DataSet = Annotated[str | None, _option("Output", "DATASET", "The data set's folder.")]
Abilities = Annotated[bool, _option("Output", None, "Score every examinee.", "--abilities")]
TrueAbilities = Annotated[bool, _option("Output", None, "Keep the true abilities.", "--abilities")]
NoReport = Annotated[bool, _option("Output", None, "Do not write report.html.", "--no-report")]
Overwrite = Annotated[bool, _option("Output", None, "Replace an earlier run.", "--overwrite")]

Scheduler = Annotated[
    str | None, _option("Compute", "ADDRESS", "A running Dask scheduler. Default: this machine.")
]
Cluster = Annotated[str | None, _option("Compute", "FILE", "A profile of Slurm worker jobs.")]
TlsCaFile = Annotated[str | None, _option("Compute", "FILE", "The scheduler's TLS authority.")]
TlsCert = Annotated[str | None, _option("Compute", "FILE", "Your TLS certificate.")]
TlsKey = Annotated[str | None, _option("Compute", "FILE", "Your TLS key.")]
WorkerTimeout = Annotated[
    float | None, _option("Compute", "SECONDS", "Give up after so long without a worker.")
]
Workers = Annotated[int | None, _option("Compute", "N", "Cores of this machine. Default: all.")]
ChunkRows = Annotated[int | None, _option("Compute", "N", "Rows in a chunk. Default: by size.")]


def of_input(
    items: Items = None,
    exclude: Exclude = None,
    id: Id = None,
    group: Group = None,
    weight: Weight = None,
    count: Count = None,
    psu: Psu = None,
    item_info: ItemInfo = None,
    subject: Subject = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    layout: Layout = None,
    item_column: ItemColumn = None,
    response_column: ResponseColumn = None,
    heading: Heading = None,
    where: Where = None,
    missing: Missing = None,
    omitted: Omitted = None,
    not_reached: NotReached = None,
    wrong: Wrong = None,
    omitted_as: OmittedAs = None,
    not_reached_as: NotReachedAs = None,
    key: Key = None,
    answers: Answers = None,
    booklet: Booklet = None,
    variant: Variant = None,
    by_position: ByPosition = False,
    full_credit: FullCredit = None,
    dry_run: DryRun = False,
) -> None:
    """The options for reading responses."""


def of_fit(
    parameters: Parameters = None,
    scaling: Scaling = None,
    max_passes: MaxPasses = None,
    abilities: Abilities = False,
) -> None:
    """The options of a job that fits a model."""


def of_any_job(
    no_report: NoReport = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
    chunk_rows: ChunkRows = None,
    scheduler: Scheduler = None,
    tls_ca_file: TlsCaFile = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    cluster: Cluster = None,
    worker_timeout: WorkerTimeout = None,
) -> None:
    """What is written, and where the work is done."""


def shared(*groups: Command) -> Callable[[Command], Command]:
    """Add these signatures' options to a command, which finds them in its context."""

    def extend(command: Command) -> Command:
        own = inspect.signature(command)
        more = (each for group in groups for each in inspect.signature(group).parameters.values())
        parameters = sorted([*own.parameters.values(), *more], key=_panel_number)

        def extended(**values: Any) -> None:
            command(**{name: values[name] for name in own.parameters})

        extended.__name__, extended.__doc__ = command.__name__, command.__doc__
        vars(extended)["__signature__"] = own.replace(parameters=parameters)
        return extended

    return extend


def _panel_number(parameter: inspect.Parameter) -> int:
    """The help shows panels in the order of their first options."""
    info = get_args(parameter.annotation)[1:]
    panel = info[0].rich_help_panel if info else None
    return _PANELS.index(panel)


def given(context: typer.Context) -> dict[str, Any]:
    """The options that the user typed."""
    return {
        key: value
        for key, value in context.params.items()
        if value is not None and value is not False and value not in ([], ())
    }
