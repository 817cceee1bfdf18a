"""The studies behind docs/validation.md. Every batch is fresh: it shares no event with the reference."""
