"""Check, repair and assemble AMDGPU machine code.

    report = siren.check(text, mcpu="gfx942")
    for finding in report.findings:
        print(finding.line, finding.rule, finding.message)

Each function runs the siren program that the wheel installs. It needs neither a GPU nor ROCm.
"""

from siren._commands import assemble, assert_clean, check, fix
from siren._errors import FixError, InputError, ProgramError, SirenError
from siren._options import CheckOptions, InputOptions, RuleOptions, Source
from siren._program import find_program
from siren._report import Finding, LDSCounts, Pattern, Place, Problem, Report, Summary

__all__ = [
    "CheckOptions",
    "Finding",
    "FixError",
    "InputError",
    "InputOptions",
    "LDSCounts",
    "Pattern",
    "Place",
    "Problem",
    "ProgramError",
    "Report",
    "RuleOptions",
    "SirenError",
    "Source",
    "Summary",
    "assemble",
    "assert_clean",
    "check",
    "find_program",
    "fix",
]
