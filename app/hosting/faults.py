"""The host's log says where a fault arose, and never what a visitor typed."""

import logging
from traceback import format_tb

log = logging.getLogger(__name__)


def log_fault(heading: str, error: BaseException) -> None:
    """Log the error's class and traceback. Its message is left out, because it may quote a prompt."""
    log.error("%s: %s\n%s", heading, type(error).__name__, "".join(format_tb(error.__traceback__)))
