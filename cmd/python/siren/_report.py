"""siren's JSON report as typed values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

JSON = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Place:
    """A place in the code. In a binary it has an address, and a line only from debug information."""

    file: str = ""
    line: int | None = None
    column: int | None = None
    address: int | None = None
    debug_file: str | None = None
    text: str = ""
    note: str = ""
    inline_asm: bool = False
    in_macro: "Place | None" = None
    expansions: "list[Place]" = field(default_factory=list)

    def __str__(self) -> str:
        if self.address is not None:
            return f"{self.file}:{self.address:#x}"
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part)


@dataclass(frozen=True, kw_only=True)
class Finding(Place):
    """Something that a rule found. A hazard stands at its consumer, and `related` has its producer."""

    rule: str
    severity: Literal["error", "unchecked", "warning", "note"]
    message: str
    function: str = ""
    target: str = ""
    fix: str | None = None
    related: list[Place] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{super().__str__()}: {self.severity}: {self.message} [{self.rule}]"


@dataclass(frozen=True, kw_only=True)
class Problem(Place):
    """Why an input could not be read."""

    message: str

    def __str__(self) -> str:
        return ": ".join(filter(None, (super().__str__(), self.message)))


@dataclass(frozen=True, kw_only=True)
class Pattern:
    """How many findings of a rule have the same mnemonics as producer and consumer."""

    rule: str
    producer: str = ""
    consumer: str = ""
    count: int


@dataclass(frozen=True, kw_only=True)
class LDSCounts:
    """The instructions that access LDS, and how many of them the race check reached with known addresses."""

    accesses: int
    decided: int


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The counts of a report."""

    files: int
    functions: int
    instructions: int
    errors: int
    unchecked: int
    warnings: int
    notes: int
    suppressed: int
    disputed: int
    lds: LDSCounts
    patterns: list[Pattern] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a check found. `json` is the program's whole report, with any field that has no attribute here."""

    findings: list[Finding] = field(default_factory=list)
    unreadable: list[Problem] = field(default_factory=list)
    summary: Summary
    json: JSON = field(repr=False, compare=False)

    @property
    def ok(self) -> bool:
        """Whether all of the code was checked and has no error. Warnings and notes do not count."""
        return not (self.summary.errors or self.summary.unchecked or self.unreadable)

    def __bool__(self) -> bool:
        """The same as `ok`, so that `assert siren.check(code)` can fail."""
        return self.ok

    def __str__(self) -> str:
        return "\n".join(map(str, [*self.unreadable, *self.findings])) or "no findings"


Record = TypeVar("Record", bound="DataclassInstance")

# The JSON fields that hold an object or a list of them.
_NESTED: Mapping[str, Callable[[JSON], object]] = {
    "findings": lambda json: _load(Finding, json),
    "unreadable": lambda json: _load(Problem, json),
    "summary": lambda json: _load(Summary, json),
    "related": lambda json: _load(Place, json),
    "in_macro": lambda json: _load(Place, json),
    "expansions": lambda json: _load(Place, json),
    "patterns": lambda json: _load(Pattern, json),
    "lds": lambda json: _load(LDSCounts, json),
}


def _load(record: type[Record], json: JSON) -> Record:
    """Passes over unknown fields, since a later program may add some."""
    values = {f.name: json[f.name] for f in fields(record) if json.get(f.name) is not None}
    for name in values.keys() & _NESTED.keys():
        load, value = _NESTED[name], values[name]
        values[name] = list(map(load, value)) if isinstance(value, list) else load(value)
    return record(**values)


def load_report(json: JSON) -> Report:
    return _load(Report, {**json, "json": json})
