"""The mutual-information search. Only `classifier` and `run` import torch."""
