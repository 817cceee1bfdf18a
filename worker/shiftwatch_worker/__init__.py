"""The jobs, and the two ways to run them: in child processes or on Celery."""
