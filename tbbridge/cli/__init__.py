"""The command line: parse options, call a bridge, print."""

from __future__ import annotations

import contextlib
import gc
import io
import os
import pkgutil
import signal
import sys
from typing import NoReturn

import click

from tbbridge import __version__
from tbbridge.cli.terminal import show_error, show_failure
from tbbridge.errors import UsageError

# A command loads only when it is run or listed. Each has a module of its name, except the edits, which share one.
_COMMANDS = ("convert", "ls", "table", "explain", "diff", "plot", "extract", "formats")
_EDITS = ("edit", "rename", "rescale", "drop", "repair", "undo")
_INTERRUPTED = 130
_OBJECTS_PER_COLLECTION = 200_000


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_COMMANDS, *_EDITS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        target = f"edit:{cmd_name}" if cmd_name in _EDITS else f"{cmd_name}:command"
        command: click.Command = pkgutil.resolve_name(f"{__name__}.{target}")
        if sys.platform == "win32":
            from tbbridge.cli.windows import expand_paths

            expand_paths(command)
        return command

    def invoke(self, ctx: click.Context) -> object:
        # Click would answer these two itself, with a blank line and with status 1.
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            raise click.Abort from None
        except BrokenPipeError:
            _stop_quietly()


def _show_version(context: click.Context, option: click.Parameter, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        from tbbridge.native import compiled

        loops = "compiled extension" if compiled("_records") and compiled("_text") else "pure Python"
        click.echo(f"tbbridge {__version__} ({loops})")
        context.exit()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option(
    "--version", is_flag=True, is_eager=True, expose_value=False, callback=_show_version, help="Show the version."
)
def commands() -> None:
    """Convert, inspect and repair training logs.

    \b
    Examples:
      tbbridge convert train.log --to tfevents    a text log, for TensorBoard
      tbbridge convert runs/ --to columns         a file per curve, for gnuplot
      tbbridge ls runs/                           what is in there
      tbbridge table runs/                        a row of results for each run
      tbbridge rename runs/ 'lm loss' train/loss  fix a name in every file

    \b
    Shell completion (also zsh_source and fish_source):
      eval "$(_TBBRIDGE_COMPLETE=bash_source tbbridge)"
    """


def _discard_output() -> None:
    """Send what is left of standard output nowhere, so that Python's last flush does not fail again."""
    with contextlib.suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _stop_quietly() -> NoReturn:
    """Exit with status 0 after the reader of our output closed the pipe, as `head` does."""
    _discard_output()
    sys.exit(0)


def _run() -> int:
    """Run the command. Returns the exit status, with any failure shown as one message."""
    try:
        status = commands.main(prog_name="tbbridge", standalone_mode=False, windows_expand_args=False)
        if not status:
            sys.stdout.flush()
    except click.UsageError as error:
        if error.ctx and error.ctx.parent is None and len(sys.argv) == 1:
            click.echo(error.ctx.get_help(), err=True)
        else:
            show_error(f"{error.format_message()} See `{error.ctx.command_path if error.ctx else 'tbbridge'} --help`.")
        return 2
    except click.ClickException as error:
        show_error(error.format_message())
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        show_error("interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        _stop_quietly()
    except Exception as error:
        show_failure(error)
        return 2 if isinstance(error, UsageError) else 1
    return status if isinstance(status, int) else 0


def main() -> NoReturn:
    # Imports make many objects and no garbage. At the usual threshold, a tenth of a short command goes on looking.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    # Nothing here multiplies matrices, and starting a thread per core is a good part of NumPy's import time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # MLflow's default of 7 waits four minutes for a server that is gone.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
    if sys.platform != "win32":
        import resource

        # An edit keeps a file open for each folder that it locks. macOS refuses to lift the limit altogether.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 1 << 16)), hard))
    # A daemon may start us with these closed.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Treat a scheduler's SIGTERM like Ctrl-C, so that staged files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = _run()
    try:
        sys.stdout.flush()
    except OSError:
        _discard_output()  # `_run` has reported the failure
    gc.freeze()  # spares the collections at exit
    sys.exit(status)
