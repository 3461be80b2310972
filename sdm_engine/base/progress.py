"""How a long job reports its messages and progress, and is cancelled."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from sdm_engine.base.errors import Cancelled

_logger = logging.getLogger("sdm_engine")
_worker = threading.local()


@dataclass(frozen=True)
class Progress:
    """Callbacks for messages, the share of the work done (0-1) and cancelling."""

    log: Callable[[str], None] = _logger.info
    warn: Callable[[str], None] = _logger.warning
    show: Callable[[float], None] = lambda share: None
    cancelled: Callable[[], bool] = lambda: False

    def check(self) -> None:
        """Stop here if the job was cancelled. Worker threads may call this."""
        if self.cancelled():
            raise Cancelled("Cancelled; nothing was written.")

    def watch_this_thread(self) -> None:
        """Make `check_this_thread` stop a worker that serves only this job."""
        _worker.progress = self

    def update(self, share: float) -> None:
        self.check()
        self.show(share)

    def quiet(self) -> "Progress":
        """A copy that reports neither messages nor progress. It can still be cancelled."""
        return Progress(lambda text: None, lambda text: None, cancelled=self.cancelled)

    def part(self, start: float, stop: float) -> "Progress":
        """The progress of a step that takes up this stretch of the whole."""
        return replace(self, show=lambda share: self.show(start + share * (stop - start)))


DEFAULT_PROGRESS = Progress()


def check_this_thread() -> None:
    """Stop a long fit, which is given no `Progress`, if its job was cancelled."""
    getattr(_worker, "progress", DEFAULT_PROGRESS).check()
