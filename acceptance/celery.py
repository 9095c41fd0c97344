"""The Celery worker: `python -m acceptance.celery`, or `celery -A acceptance.celery worker`."""

from acceptance.environment import configure

configure()

from acceptance.jobs.tasks import app  # noqa: E402

__all__ = ["app"]

if __name__ == "__main__":
    import threading

    from celery.beat import Scheduler, Service

    # Beat as a thread rather than a child, which could outlive a killed worker.
    beat = Service(app, scheduler_cls=Scheduler)
    threading.Thread(target=beat.start, daemon=True).start()
    options = ["--pool=threads", "--concurrency=2", "--without-mingle", "--without-gossip"]
    app.worker_main(["--quiet", "worker", "--loglevel=WARNING", *options])
