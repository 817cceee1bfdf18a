"""The job queue. The database is the queue, and the broker only a doorbell."""
