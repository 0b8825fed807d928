"""The Celery workers: everything that speaks to a cluster or a webhook receiver."""
