"""The `sfg` command. Each subcommand is the `command` of a module here, and imports what is slow only when run."""

import atexit
import logging
import os
import pkgutil
import sys
import threading
from contextlib import suppress
from importlib import import_module

import click

from sfg_stream.cli import commands
from sfg_stream.errors import SfgError, describe
from sfg_stream.runtime.process_setup import configure_libraries, configure_logging
from sfg_stream.text.redaction import safe_line

log = logging.getLogger(__name__)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return import_module(f"{commands.__name__}.{cmd_name}").command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="sfg-stream")
@click.option("-v", "--verbose", is_flag=True, help="Show the traceback of a failure.")
def sfg(verbose: bool) -> None:
    """Label which side of each contour is in front, in live streams and recorded video."""
    configure_logging(verbose)


def main() -> None:
    configure_libraries()
    status = 1
    # Registered before the libraries' own handlers, so that it runs after them.
    atexit.register(lambda: _abandon_threads(status or 0))
    try:
        status = sfg.main(prog_name="sfg", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        status = error.exit_code
    except click.ClickException as error:
        _complain(" ".join(error.format_message().split()))
        status = error.exit_code
    except click.Abort:
        status = 130
    except Exception as error:
        log.debug("failed", exc_info=True)
        _complain(describe(error))
        status = error.exit_status if isinstance(error, SfgError) else 1
    sys.exit(status)


def _abandon_threads(status: int) -> None:
    """Python ends a thread by unwinding it, which aborts the process if a node is still busy in a C++ library."""
    if threading.active_count() > 1:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(status)


def _complain(line: str) -> None:
    click.echo(f"sfg: {safe_line(line)}", err=True)
