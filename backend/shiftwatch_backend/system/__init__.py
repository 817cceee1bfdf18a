"""The installation's own health: status, metrics, logs, retention and backups."""
