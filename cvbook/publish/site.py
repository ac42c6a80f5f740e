"""Build the site from the stored outputs, and serve it on loopback."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from cvbook.publish import PublishError
from cvbook.publish.sources import PACKAGE, book_files, book_root, writable_folder

MARK = ".buildinfo"  # Sphinx leaves it in every site that it builds


def build(destination: Path, root: Path | None = None) -> None:
    """Build the site into a folder. A warning is an error."""
    writable_folder(destination)
    if (destination / "index.html").exists() and not (destination / MARK).exists():
        raise PublishError(f"{destination} holds another site; choose an empty folder")
    with tempfile.TemporaryDirectory() as work:
        source = Path(work, "source")
        for name, file in book_files(root or book_root()).items():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, source / name)
        builder = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
        options = ["build", str(source), "--warningiserror", "--keep-going", "--all", "-n", "-q"]
        plain = os.environ | {"NO_COLOR": "1"}
        done = subprocess.run(
            builder + options, capture_output=True, text=True, cwd=work, env=plain
        )
        if done.returncode:
            raise PublishError(f"the site did not build:\n{done.stderr.strip()}")
        shutil.copytree(source / "_build" / "html", destination, dirs_exist_ok=True)


def cached_site() -> Path:
    """Return the built site, building it if the book or the library has changed."""
    digest = hashlib.sha256()
    library = [*PACKAGE.rglob("*.py"), *PACKAGE.glob("publish/static/*")]
    library += PACKAGE.glob("publish/templates/*")
    for file in [*book_files(book_root()).values(), *sorted(library)]:
        digest.update(file.read_bytes())
    site = user_cache_path("cvbook") / "site"
    stamp = site / ".sources"
    if not stamp.exists() or stamp.read_text() != digest.hexdigest():
        print("Building the site…", flush=True)
        shutil.rmtree(site, ignore_errors=True)
        build(site)
        stamp.write_text(digest.hexdigest())
    return site


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        page = Path(self.directory, "404.html")
        if code == HTTPStatus.NOT_FOUND and page.exists():
            self.error_message_format = page.read_text(encoding="utf-8").replace("%", "%%")
        super().send_error(code, message, explain)


def server(site: Path, port: int = 0) -> ThreadingHTTPServer:
    """Bind a server for the site to loopback. Port 0 means any free port."""
    return ThreadingHTTPServer(("127.0.0.1", port), partial(_Handler, directory=str(site)))
