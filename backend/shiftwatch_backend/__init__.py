"""Event files, the database, monitors, alarms, accounts and the REST API."""
