"""Finds and runs the siren program."""

import functools
import importlib.metadata
import json
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from siren._errors import ProgramError
from siren._options import Input, Source
from siren._report import Report, load_report

_NAME = "siren.exe" if sys.platform == "win32" else "siren"


@functools.cache
def find_program() -> Path:
    """Returns the siren program that was installed with this module. It never takes another one from PATH."""
    site = Path(__file__).absolute().parent.parent
    # `pip install --target` moves the program here, and leaves its old place in the record.
    candidates = [site / "bin" / _NAME]
    for wheel in importlib.metadata.distributions(name="siren", path=[str(site)]):
        candidates += [site / file for file in wheel.files or () if file.name == _NAME]
    for candidate in candidates:
        if candidate.is_file():
            return candidate.resolve()
    raise ProgramError(f"the module in {site} has no siren program; install the wheel again")


@dataclass(frozen=True)
class Outcome:
    """How a run of the program ended."""

    code: int
    stdout: bytes
    stderr: str

    @property
    def complaints(self) -> str:
        """What the program said on standard error, after any report."""
        _, _, said = f"\n{self.stderr}".partition("\nsiren: ")
        return said.replace("\nsiren: ", "\n").strip()


def run(arguments: Sequence[str], source: Source, timeout: float | None) -> Outcome:
    program, given = find_program(), Input.of(source)
    command = [str(program), *arguments, "--", given.argument]
    try:
        done = subprocess.run(command, input=given.data, capture_output=True, timeout=timeout, check=False)
    except subprocess.TimeoutExpired:
        raise ProgramError(f"siren {arguments[0]} did not finish in {timeout} s") from None
    except OSError as error:
        raise ProgramError(f"cannot run {program}: {error.strerror}") from error
    outcome = Outcome(done.returncode, done.stdout, done.stderr.decode(errors="replace"))
    # A Go program that crashes exits with 2 as well.
    if outcome.code not in (0, 1, 2) or (outcome.code == 2 and not outcome.complaints):
        raise ProgramError(f"siren {arguments[0]} crashed with status {outcome.code}\n{outcome.stderr}".strip())
    return outcome


def report_in(output: str) -> Report | None:
    """Returns the report that starts a line of the output, if there is one."""
    opening = re.search(r"^\{", output, re.MULTILINE)
    if not opening:
        return None
    try:
        return load_report(json.JSONDecoder().raw_decode(output, opening.start())[0])
    except (ValueError, TypeError) as error:
        raise ProgramError(f"cannot read siren's report: {error}") from error
