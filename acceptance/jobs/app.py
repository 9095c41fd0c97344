"""Celery's application. It loads before Django does, and a worker then imports the tasks."""

from celery import Celery

app = Celery("rackproof", include=["acceptance.jobs.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
