"""What the statistics raise when the fault lies in what they were given."""


class InputError(ValueError):
    """Events or settings that cannot be used. The message names the thing, cause and remedy."""
