"""How a request to the service can fail, and the exit statuses that say so."""

from shiftwatch_stats.errors import InputError

BAD_INPUT = 2
UNAVAILABLE = 4


class Refused(InputError):
    """The service answered with a 4xx. Sending the same again will not help."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


class Unavailable(ConnectionError):
    """The service could not be reached, or stayed busy or broken for as long as was waited."""

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
