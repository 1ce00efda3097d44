"""Steps on dagster-celery workers. Only a project with `workers = true` imports this."""
