"""The functions that users call."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Literal, overload

from siren._errors import FixError, InputError
from siren._options import Buffer, CheckOptions, InputOptions, RuleOptions, Source, flags
from siren._program import report_in, run
from siren._report import Report

if TYPE_CHECKING:
    from typing_extensions import Unpack


def check(source: Source, *, timeout: float | None = None, **options: Unpack[CheckOptions]) -> Report:
    """Checks assembly, MIR, a listing or a binary, and returns the findings.

    `source` is text, bytes, or the path of a file or folder. A string counts as a path if it names one.
    The options are those of `CheckOptions`, such as `mcpu="gfx942"`. `timeout` is in seconds.
    Raises `InputError` if some of the code cannot be read, or an option is wrong.
    """
    outcome = run(["check", "--format=json", *flags(options, CheckOptions.__annotations__)], source, timeout)
    report = report_in(outcome.stdout.decode(errors="replace"))
    if report is None or outcome.code == 2:
        raise InputError(outcome.complaints, report)
    return report


def assert_clean(source: Source, *, timeout: float | None = None, **options: Unpack[CheckOptions]) -> Report:
    """Fails a test, with siren's text report, unless all of the code was checked and has no error.

    It takes the arguments of `check`, and returns its report.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    report = check(source, timeout=timeout, **options)
    if not report.ok:
        text = run(["check", "--color=never", *flags(options, CheckOptions.__annotations__)], source, timeout).stdout
        raise AssertionError(f"siren does not find the code clean:\n{text.decode(errors='replace')}")
    return report


@overload
def fix(source: str, *, expand: bool = ..., timeout: float | None = ..., **options: Unpack[RuleOptions]) -> str: ...
@overload
def fix(
    source: Buffer, *, expand: bool = ..., timeout: float | None = ..., **options: Unpack[RuleOptions]
) -> bytes: ...
@overload
def fix(
    source: os.PathLike[str], *, expand: bool = ..., timeout: float | None = ..., **options: Unpack[RuleOptions]
) -> str | bytes: ...
def fix(
    source: Source, *, expand: bool = False, timeout: float | None = None, **options: Unpack[RuleOptions]
) -> str | bytes:
    """Returns the code with the waits that it lacks. It changes no file.

    Text gives text, and bytes give bytes. A path gives whichever its file holds.
    With `expand`, macros and includes are expanded, so that a wait can go inside one.
    Raises `FixError` if an error remains or something was not checked, so what it returns is clean.
    """
    arguments = ["fix", "--format=json", f"--expand={expand}", *flags(options, RuleOptions.__annotations__)]
    outcome = run(arguments, source, timeout)
    report = report_in(outcome.stderr)
    if report is None or outcome.code == 2:
        raise InputError(outcome.complaints)
    is_binary = isinstance(source, bytes | bytearray | memoryview) or b"\0" in outcome.stdout
    code = outcome.stdout if is_binary else outcome.stdout.decode(errors="surrogateescape")
    if outcome.code != 0:
        message = f"the code is not clean after the repair:\n{report}\n{outcome.complaints}"
        raise FixError(message.strip(), report, code or None)
    return code


def assemble(
    source: Source,
    *,
    emit: Literal["code", "object", "hsaco"] = "code",
    timeout: float | None = None,
    **options: Unpack[InputOptions],
) -> bytes:
    """Assembles a source into bare machine code, a relocatable object, or a code object that a runtime loads.

    It does not look for hazards. Raises `InputError` with every line that cannot be assembled.
    """
    outcome = run(["asm", f"--emit={emit}", *flags(options, InputOptions.__annotations__)], source, timeout)
    if outcome.code != 0:
        raise InputError(outcome.complaints)
    return outcome.stdout
