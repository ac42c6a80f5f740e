"""Whether the book is being tested, or read."""

import os


def is_strict() -> bool:
    """Say whether a false claim or a wrong answer is an error. The tests and ``refresh`` set it."""
    return os.environ.get("CVBOOK_STRICT") == "1"
