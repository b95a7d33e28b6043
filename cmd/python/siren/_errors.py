"""The exceptions. Each survives pickling, since kernels are often built in a pool of processes."""

from siren._report import Report


class SirenError(Exception):
    """The base of siren's exceptions. A finding of `check` is not an exception."""


class ProgramError(SirenError):
    """The siren program is missing, could not start, crashed or ran out of time."""


class InputError(SirenError, ValueError):
    """The code could not be read or assembled, or an option has a wrong value.

    If `check` came as far as the code, `report` has the causes in `unreadable`, and the findings in the rest.
    """

    def __init__(self, message: str, report: Report | None = None) -> None:
        super().__init__(message)
        self.report = report


class FixError(SirenError):
    """`fix` could not make the code clean.

    `report` has what remains. `partial` is the code with the waits that could be added, or None if it was not edited.
    """

    def __init__(self, message: str, report: Report, partial: str | bytes | None) -> None:
        super().__init__(message)
        self.report = report
        self.partial = partial

    def __reduce__(self) -> tuple[type["FixError"], tuple[str, Report, str | bytes | None]]:
        return type(self), (str(self), self.report, self.partial)
