"""What a verdict holds, and how it prints."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Finding = Literal["found", "absent", "not resolved", "not enough seeds", "grid too short"]


class Interval(NamedTuple):
    """An estimate and the ends of its confidence interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        value, low, high = (format(number, spec or ".3g") for number in self)
        return f"{value} [{low}, {high}]"


@dataclass(frozen=True)
class Landmark:
    """A feature of the curve. It has a place, and an error there, only when found."""

    status: Finding
    n_parameters: Interval | None = None
    error: Interval | None = None
    note: str = ""

    def __str__(self) -> str:
        place = self.n_parameters and f"{self.n_parameters:,.0f} parameters"
        parts = (place or self.status, self.error and f"error {self.error}", self.note)
        return "; ".join(part for part in parts if part)


class Case(NamedTuple):
    """One capacity at which an effect is real, and the factor by which it raises the error.

    `before` and `after` are the two training-set sizes, or steps, that are compared.
    """

    n_parameters: int
    ratio: Interval
    before: int
    after: int


@dataclass(frozen=True)
class Effect:
    """Something looked for at every capacity."""

    status: Finding
    cases: tuple[Case, ...] = ()
    note: str = ""

    def _lines(self, unit: str) -> list[str]:
        return [
            f"{case.n_parameters:,} parameters: ×{case.ratio} "
            f"from {case.before:,} to {case.after:,} {unit}"
            for case in self.cases
        ] or ["; ".join(part for part in (self.status, self.note) if part)]


@dataclass(frozen=True, repr=False)
class Curve:
    """The verdict on one curve of test error against capacity."""

    where: dict[str, Any]
    """The curve's value on each of the sweep's other axes."""
    runs: str
    """How many seeds it rests on, and how many runs were flagged or missing."""
    counted_threshold: int
    """The parameter count that equals the number of training labels."""
    threshold: Landmark
    """The least capacity that fits the training labels."""
    first_minimum: Landmark
    """The least error before the peak."""
    peak: Landmark
    """The first sure rise that turns into a sure fall."""
    peak_height: Interval | None
    """The error at the peak over the least error before it."""
    second_descent: Landmark
    """The least error after the peak, and before any second peak."""
    second_peak: Landmark
    """The next such turn: a triple descent."""
    reaches_second_peak: bool
    """Whether the grid has a point within 3× of n² parameters, and a later one past n²."""
    more_data_hurts: Effect | None
    """Against every smaller training set of the sweep; None if there is none."""
    epochwise: Effect | None
    """Double descent over the steps of training; None without a history."""

    def __repr__(self) -> str:
        hurts = self.more_data_hurts
        rows = {
            "counted threshold": [f"{self.counted_threshold:,} parameters"],
            "measured threshold": [self.threshold],
            "first minimum": [self.first_minimum],
            "peak": [self.peak],
            "second descent": [self.second_descent],
            "second peak": [self.second_peak],
            "more data hurts": hurts._lines("samples") if hurts else [],
            "epoch-wise": self.epochwise._lines("steps") if self.epochwise else [],
        }
        title = ", ".join(f"{name}={value}" for name, value in self.where.items())
        lines = [f"{title} ({self.runs})".strip()]
        for name, texts in rows.items():
            lines += [f"  {'' if i else name:20}{text}" for i, text in enumerate(texts)]
        return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Verdict:
    """One `Curve` for each combination of the sweep's other axes."""

    error: str
    along: str
    confidence: float
    curves: tuple[Curve, ...]

    def sel(self, **where: Any) -> Curve:
        """The one curve with these values, as in `sel(label_noise=0.1)`."""
        matches = [curve for curve in self.curves if where.items() <= curve.where.items()]
        if len(matches) != 1:
            known = [curve.where for curve in self.curves]
            raise ValueError(f"{where} matches {len(matches)} curves; choose one of {known}")
        return matches[0]

    def __repr__(self) -> str:
        name = self.error + " (an oracle's choice)" * self.error.startswith("best")
        title = f"Verdict on the {name} test error, at {100 * self.confidence:g}% confidence"
        return "\n\n".join([title, *map(repr, self.curves)])
