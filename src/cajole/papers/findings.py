"""What recomputing a paper finds: its numbers beside ours, the claims that fail as printed, and data to draw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cajole.results import Variables


@dataclass(frozen=True)
class Comparison:
    """A number that a paper states, beside ours.

    Attributes:
        source: Where the paper states it.
        quantity: What it is.
        stated: The paper's value.
        computed: Ours.
        tolerance: How far apart the two may be.
        reconstructed: What we had to supply because the paper's text does not give it, or "".
    """

    source: str
    quantity: str
    stated: float
    computed: float
    tolerance: float
    reconstructed: str = ""

    @property
    def agrees(self) -> bool:
        """Whether the two are within the tolerance."""
        return bool(abs(self.computed - self.stated) <= self.tolerance)


@dataclass(frozen=True)
class Correction:
    """A claim that fails as printed, in our words.

    Attributes:
        source: Where the paper makes it.
        claim: What it says.
        counterexample: A case in which it fails, with figures that were just computed.
        confirmed: Whether those figures do contradict it.
        corrected: What holds instead.
        reconstructed: What we had to supply because the paper's text does not give it, or "".
    """

    source: str
    claim: str
    counterexample: str
    confirmed: bool
    corrected: str
    reconstructed: str = ""


@dataclass(frozen=True, eq=False)
class Findings:
    """One paper, recomputed. `figures` maps the name of a panel to its labelled arrays."""

    paper: str
    comparisons: Sequence[Comparison]
    corrections: Sequence[Correction]
    figures: Mapping[str, Variables]

    @property
    def as_expected(self) -> bool:
        """Whether every stated number agrees and every counterexample is confirmed."""
        return all(row.agrees for row in self.comparisons) and all(row.confirmed for row in self.corrections)
