"""A batch's way: `accept`, `fitting`, `advance`."""
