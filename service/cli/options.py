"""The arguments and options that several client commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Table = Annotated[
    Path,
    Argument(
        metavar="FILE",
        help="A table (CSV, xlsx, JSON, Parquet, ARFF), - for standard input, or a dataset's id.",
    ),
]
Read = Annotated[
    list[str] | None,
    Option(
        "--read",
        "-r",
        metavar="NAME=VALUE",
        help="How to read the file, such as date_order=dmy, decimal=, sheet=2, missing=-999 or "
        "category=zip. Repeatable.",
    ),
]
Fields = Annotated[
    list[str] | None,
    Option(
        "--set",
        "-s",
        metavar="NAME=VALUE",
        help="Any other field of the job's request, such as seed=1 or validation.folds=10. "
        "Repeatable.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Force = Annotated[bool, Option("--force", "-f", help="Replace the output file if it exists.")]
