"""`sabar tables`."""

from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.deletion_warning import Yes, ask_at_terminal, delete_after_warning
from sabar.cli.common.lists import format_time, show_items
from sabar.cli.common.output import AsJson, one_line, show, show_error, show_json, show_table
from sabar.cli.runs.files import Output, download_file, sending
from sabar.contracts.failures import SabarError

app = typer.Typer(
    rich_markup_mode=None,
    no_args_is_help=True,
    help="Data tables: rows for workflows and evaluations.",
)

_DEFAULT_ROWS = 50


class Format(StrEnum):
    CSV = "csv"
    XLSX = "xlsx"
    JSONL = "jsonl"


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _row_count(client: Client, name: str) -> int:
    try:
        return int(client.call("GET", "tables", name)["rows"])
    except SabarError as error:
        if error.failure.code != "not_found":
            raise
        return 0


@app.command("list")
def list_tables(as_json: AsJson = False) -> None:
    """Show each table's size and columns."""
    show_items(
        Client.configured().items("tables"),
        as_json,
        ("NAME", "ROWS", "CHANGED", "COLUMNS"),
        lambda each: (
            each["name"],
            f"{each['rows']:,}",
            format_time(each["updated_at"]),
            one_line(", ".join(each["columns"]), 60),
        ),
    )


@app.command("show")
def show_rows(
    name: str,
    limit: Annotated[
        int | None,
        typer.Option(min=1, help=f"By default {_DEFAULT_ROWS} rows, or all with --json."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show a table's rows."""
    client, most = Client.configured(), limit or (None if as_json else _DEFAULT_ROWS)
    table = client.call("GET", "tables", name)
    rows = list(islice(client.items("tables", name, "rows", limit=min(most or 500, 500)), most))
    if as_json:
        show_json(table | {"items": rows})
        return
    columns = table["columns"]
    cells = ([one_line(row["cells"].get(column, ""), 40) for column in columns] for row in rows)
    show_table([one_line(column, 40) for column in columns], cells)
    if len(rows) < table["rows"]:
        show_error(f"These are {len(rows):,} of {_rows(table['rows'])}. --limit shows more.")


@app.command("import")
def import_file(
    name: str,
    file: Annotated[Path, typer.Argument(help="CSV, TSV, .xlsx or JSON Lines.")],
    append: Annotated[bool, typer.Option("--append", help="Keep the rows that it has.")] = False,
    sheet: Annotated[str, typer.Option(help="Needed if a workbook has several.")] = "",
    header_row: Annotated[
        int | None, typer.Option(min=1, help="The row that names the columns.")
    ] = None,
    separator: Annotated[str, typer.Option(metavar="comma|semicolon|tab|pipe|none")] = "",
    decimal: Annotated[str, typer.Option(metavar="point|comma", help="The decimal mark.")] = "",
    dates: Annotated[str, typer.Option(metavar="dmy|mdy", help="Day or month first.")] = "",
    encoding: Annotated[
        str, typer.Option(help="If neither UTF-8 nor Windows-1252, such as macintosh.")
    ] = "",
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Keep this column as written. May be repeated."),
    ] = None,
    as_json: AsJson = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Replace rows without asking.")] = False,
) -> None:
    """Make a table from a file, or replace its rows. A failed import changes nothing."""
    options = {"sheet": sheet, "header_row": header_row, "separator": separator, "text": text}
    options |= {"decimal": decimal, "dates": dates, "encoding": encoding}
    options |= {"mode": "append" if append else "replace"}
    options |= {"file_name": file.name.encode(errors="replace").decode()}
    given = {option: value for option, value in options.items() if value}
    try:
        content = file.open("rb")
    except OSError as error:
        raise SabarError("invalid_input", f"Cannot read {file}: {error.strerror}") from None
    with content:
        if not content.peek(1):
            raise SabarError("invalid_input", f"{file} is empty")
        client, route = Client.configured(), ("tables", name, "import")
        if not (append or yes) and (held := _row_count(client, name)):
            show_error(f"warning: {name}: this replaces its {_rows(held)}. --append keeps them")
            ask_at_terminal(f"Replace the rows of {name}?")
        imported = client.call("POST", *route, params=given, **sending(content))
    if as_json:
        show_json(imported)
        return
    table = imported["table"]
    show(
        f"Imported {_rows(imported['rows'])}. {name} has {_rows(table['rows'])}, "
        f"with the columns {one_line(', '.join(table['columns']))}"
    )
    for note in imported["notes"]:
        show_error(f"note: {note}")


@app.command()
def export(
    name: str,
    output: Output = None,
    kind: Annotated[
        Format | None, typer.Option("--format", help="By default the output's suffix, or csv.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Save a table, by default as NAME.csv and never over another file."""
    chosen = kind or (output.suffix[1:].lower() if output else "") or Format.CSV
    if chosen not in list(Format):
        raise SabarError("invalid_input", f"Choose a --format for {output}: {', '.join(Format)}")
    download_file(("tables", name, "export"), output, as_json, format=str(chosen))


@app.command()
def add_run(
    name: str,
    run: str,
    expected: Annotated[
        bool, typer.Option("--expected", help="Put its output in the column `expected`.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add a past run's input as a row. Makes the table if there is none."""
    wanted = {"run": run, "expected": expected}
    added = Client.configured().call("POST", "tables", name, "runs", json=wanted)
    if as_json:
        show_json(added)
        return
    show(f"Added to {name}: {one_line(added['row']['cells'])}")
    if added["left_out"]:
        show_error(f"note: Left out as credentials: {', '.join(added['left_out'])}")


@app.command()
def delete(name: str, as_json: AsJson = False, yes: Yes = False) -> None:
    """Delete a table and its rows."""
    delete_after_warning(Client.configured(), "tables", name, yes=yes)
    if as_json:
        show_json({"deleted": name})
    else:
        show(f"Deleted {name}")
