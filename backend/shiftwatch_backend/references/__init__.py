"""References: immutable, named samples of good events."""
