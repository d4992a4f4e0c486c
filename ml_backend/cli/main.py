"""The entry point, and the one place where errors become messages."""

import sqlite3
import sys

import typer

from ml_backend.cli import (
    audit,
    connect,
    corrections,
    experiments,
    exporting,
    forget,
    importing,
    operating,
    search,
    services,
    status,
)
from ml_backend.cli.console import say
from ml_backend.errors import ReidError

app = typer.Typer(
    help="Build a person re-identification dataset and model in Label Studio, from few labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
app.command("import")(importing.import_crops)
for command in (
    services.up,
    services.login,
    services.dashboard,
    status.status,
    exporting.export,
    exporting.export_model,
    exporting.import_model,
    search.search,
    connect.connect,
    services.sync,
    services.serve,
    services.worker,
    services.train,
    experiments.simulate,
    experiments.evaluate,
):
    app.command()(command)
for repair in (
    audit.audit,
    corrections.merge,
    corrections.keep_apart,
    corrections.split,
    corrections.move,
    corrections.name,
    corrections.history,
    corrections.undo,
    forget.forget,
):
    app.command(rich_help_panel="Identities")(repair)
for chore in (operating.doctor, operating.backup, operating.restore, operating.revoke):
    app.command(rich_help_panel="Operating")(chore)


def main() -> None:
    try:
        app(prog_name="reid")
    except (ReidError, OSError) as error:
        say(f"Error: {error}", err=True)
        sys.exit(1)
    except sqlite3.DatabaseError as error:
        say(f"Error: the workspace's database failed: {error}. Check the disk.", err=True)
        sys.exit(1)
