"""The studies behind docs/validation.md. No batch shares an event with its reference."""
