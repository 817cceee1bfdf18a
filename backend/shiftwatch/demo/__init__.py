"""A simulated drift-tube detector that posts to a throw-away installation."""
