"""The package's one logger. docs/troubleshooting.md says how to turn it on."""

import logging
import traceback

log = logging.getLogger("acp_notebook")
log.addHandler(logging.NullHandler())


def log_failure(what: str, error: BaseException) -> None:
    """Logs where an error was raised. Its message is left out, since that may hold a secret."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.warning("%s raised %s:\n%s", what, type(error).__name__, frames)


def quiet_libraries(*names: str) -> None:
    """Keeps the lines of libraries that we use out of the user's cells.

    They log each chunk and each request. A level that the user has set for one of them stays.
    """
    for name in names:
        logger = logging.getLogger(name)
        if logger.level == logging.NOTSET:
            logger.setLevel(logging.WARNING)
        if not logger.handlers:  # With no handler anywhere, Python prints warnings to stderr.
            logger.addHandler(logging.NullHandler())
