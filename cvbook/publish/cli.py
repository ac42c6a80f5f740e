"""The ``cvbook`` command. Each subcommand imports what it needs, so that help always works."""

import argparse
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from cvbook.publish import PublishError

BOOK_EXTRA = (
    "jupyter_book",
    "jupyterlab",
    "sphinx_exercise",
    "sphinx_proof",
    "playwright",
    "pypdf",
    "pylopdf_fonts_jp",
)


def require_free(port: int) -> None:
    if not 0 <= port < 65536:
        raise PublishError(f"the port must be between 0 and 65535, not {port}")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise PublishError(
            f"cannot use port {port} ({reason}); choose another with --port, or with PORT= for make"
        ) from None


def open_browser(address: str) -> None:
    if not webbrowser.open(address):
        print("No browser could be opened; visit that address yourself.", flush=True)


def read(port: int, no_browser: bool) -> None:
    """Build the site if needed, and serve it on this computer alone."""
    from cvbook.publish.site import cached_site, server

    require_free(port)
    with server(cached_site(), port) as httpd:
        address = f"http://127.0.0.1:{httpd.server_port}/"
        print(f"The book is at {address} (Ctrl-C stops the server).", flush=True)
        if not no_browser:
            threading.Thread(target=open_browser, args=[address], daemon=True).start()
        httpd.serve_forever()


def build(folder: Path) -> None:
    """Build the site into a folder."""
    from cvbook.publish import site

    site.build(folder)
    print(f"The site is in {folder}.")


def lab(folder: Path, assignments: bool, port: int, no_browser: bool) -> None:
    """Open your own copy of the book in JupyterLab. Files that are there already are kept."""
    from cvbook.publish.assignments import holds_assignments, write_assignments
    from cvbook.publish.lab import serve
    from cvbook.publish.reader import CONTENTS, write_copy

    require_free(port)
    first = None
    if holds_assignments(folder):
        print(f"{folder} holds assignments, so nothing is copied to it.", flush=True)
    elif assignments:
        write_assignments(folder)
    else:
        write_copy(folder)
        first = CONTENTS
    serve(folder, first, port, no_browser)


def pdf(file: Path) -> None:
    """Print the whole book, with its solutions, as a PDF."""
    from cvbook.publish.browser import find_chromium
    from cvbook.publish.pdf import print_book
    from cvbook.publish.site import cached_site
    from cvbook.publish.sources import writable_folder

    find_chromium()
    if file.is_dir():
        raise PublishError(f"{file} is a folder; give the name of a file")
    writable_folder(file.parent)
    file.write_bytes(print_book(cached_site()))
    print(f"The book is in {file}.")


def assignments(folder: Path) -> None:
    """Write a student notebook for each chapter: exercises and checks, with no solutions."""
    from cvbook.publish.assignments import write_assignments

    write_assignments(folder)


def refresh(notebooks: list[Path], force: bool) -> None:
    """Run notebooks again, and store their outputs if they have changed."""
    from cvbook.publish.refresh import refresh

    for path in notebooks:
        print(f"{path}: {'rewritten' if refresh(path, force) else 'unchanged'}", flush=True)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="cvbook", description="Read, run, print or teach the book.")
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    sub = {}
    for command in (read, build, lab, pdf, assignments, refresh):
        about = command.__doc__
        sub[command.__name__] = commands.add_parser(command.__name__, help=about, description=about)
        sub[command.__name__].set_defaults(command=command)
    for name in ("build", "lab", "assignments"):
        sub[name].add_argument("folder", type=Path, metavar="DIR")
    for name, port in (("read", 8000), ("lab", 8888)):
        sub[name].add_argument("--port", type=int, default=port, help=f"by default {port}")
        sub[name].add_argument("--no-browser", action="store_true", help="only print the address")
    sub["lab"].add_argument(
        "--assignments", action="store_true", help="copy only the exercises, with no solutions"
    )
    sub["pdf"].add_argument("file", type=Path, metavar="FILE")
    sub["refresh"].add_argument("notebooks", type=Path, nargs="+", metavar="NOTEBOOK")
    sub["refresh"].add_argument("--force", action="store_true", help="store new ≈ numbers too")
    return top


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(parser().parse_args(argv))
    try:
        if missing := [name for name in BOOK_EXTRA if find_spec(name) is None]:
            raise PublishError(
                f"{missing[0]} is missing; install the book extra: pip install '.[book]'"
            )
        arguments.pop("command")(**arguments)
    except (PublishError, OSError) as error:
        print(f"cvbook: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
