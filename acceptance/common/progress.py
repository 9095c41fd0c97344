"""How far long work has come, for `parts/progress.html`."""

import math
from dataclasses import dataclass
from datetime import datetime

from acceptance.common import clock


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    started_at: datetime

    @property
    def percent(self) -> int:
        return 100 * self.done // max(self.total, 1)

    @property
    def time_left(self) -> str:
        """At the pace so far. Empty until there is a pace."""
        if not self.done:
            return ""
        seconds = (clock.now() - self.started_at).total_seconds() * (self.total / self.done - 1)
        return "under a minute" if seconds <= 60 else f"about {math.ceil(seconds / 60)} minutes"
