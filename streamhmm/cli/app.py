"""The `streamhmm` command."""

import atexit
import gc
import logging
import os
import sys
from typing import Annotated

import typer

from streamhmm import __version__
from streamhmm.cli import check, decode, demo, evaluate, fit, label, plot, record, replay, run
from streamhmm.errors import InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    demo.demo,
    run.run,
    check.check,
    decode.decode,
    label.label,
    fit.fit,
    evaluate.evaluate,
    plot.plot,
    record.record,
    replay.replay,
):
    app.command()(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"streamhmm {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Turn noisy sensor streams into states, with a hidden Markov model."""


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logging.basicConfig(format="%(message)s")
    logging.getLogger("streamhmm").setLevel(logging.INFO)
    # A last collection of Numba's objects would take a tenth of a second.
    atexit.register(gc.freeze)
    try:
        app(prog_name="streamhmm")
    except InputError as error:
        sys.exit(f"error: {error}")
    except BrokenPipeError:
        os._exit(141)
    except OSError as error:
        sys.exit(
            f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
        )
    except MemoryError:
        sys.exit("error: out of memory; use less data or fewer states")
