"""Celery's processes: `python -m acceptance.celery [verdicts] [reports] [beat]`."""

from acceptance.common.tuning import tune
from acceptance.environment import configure

tune()
configure()

from acceptance.jobs.app import app  # noqa: E402

__all__ = ["app"]

if __name__ == "__main__":
    import sys

    from acceptance.jobs.processes import run

    run(sys.argv[1:] or ["verdicts", "reports", "beat"])
