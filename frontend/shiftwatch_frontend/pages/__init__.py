"""The dashboard's pages. Each is a client of the REST API, acting as the signed-in user."""
