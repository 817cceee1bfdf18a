"""The statistics: arrays in, results out."""
