"""What the counts in a k6 summary say of the test: how long it ran, and how much of it failed."""

from evidence.formats.benchmarks.load_tests import check_failures
from evidence.formats.reader import Collector


class Counts:
    def __init__(self) -> None:
        self.seconds: float | None = None
        self._counters: dict[str, tuple[float, int]] = {}
        self._failures: list[tuple[float, float, int, str]] = []

    def add_counter(self, name: str, count: float, per_second: float | None, line: int) -> None:
        self._counters[name] = count, line
        # Every counter's rate is over the whole test.
        if name in ("http_reqs", "iterations") and count and per_second:
            self.seconds = count / per_second

    def add_share(self, name: str, hits: float, total: float, line: int) -> None:
        if name == "http_req_failed":
            self._failures.append((hits, total, line, "requests failed"))
        elif name in ("checks", "checks_succeeded"):
            self._failures.append((total - hits, total, line, "checks failed"))

    def check(self, found: Collector) -> None:
        for failed, total, line, what in self._failures:
            check_failures(found, failed, total, line, what=what)
        dropped, line = self._counters.get("dropped_iterations", (0, 0))
        total = dropped + self._counters.get("iterations", (0, 0))[0]
        check_failures(found, dropped, total, line, what="iterations were never started")
