"""What an audit's first screen tells a reader who knows no theory."""

import re
from dataclasses import replace

import numpy as np
import pytest

from cajole import Estimate, Remedy
from cajole.report.wording import per_cent

AUDITS = ["duopoly audit", "audit of 20 firms", "auction audit", "dilemma audit", "long names"]
DRAFT, PUBLIC = "a leaked draft", "a public action"


def first_screen(audit):
    return str(audit).partition("\nWho gains and who pays")[0]


def flat(text):
    return " ".join(text.split())


@pytest.fixture
def advice(sample):
    """What the duopoly's page would say to do, had these remedies been found."""

    def given(*remedies):
        audit = sample("duopoly audit")
        remedies = [Remedy(name, "deception", f"Use {name}.", *rest) for name, *rest in remedies]
        finding = replace(audit.findings["deception"], remedies=remedies)
        return flat(first_screen(replace(audit, findings={"deception": finding}))).partition("What to do ")[2]

    return given


@pytest.mark.parametrize("name", AUDITS)
def test_it_fits_a_screen_repeats_nothing_and_leaves_theory_to_the_appendix(sample, name):
    audit = sample(name)
    screen = first_screen(audit)
    assert screen.count("\n") <= 32
    assert all(label in screen for label in ("How", "It takes", "What to do"))
    assert all(flat(screen).count(remedy.action) <= 1 for remedy in audit.remedies)
    assert not re.search(r"Theorem|Lemma|modulus|monotone|dither|probe|injection", screen)
    assert not re.search(r"Theorem \d|Lemma|modulus|condition \(", str(audit))


def test_it_speaks_in_the_scenarios_units(sample):
    audit = sample("duopoly audit")
    screen = flat(first_screen(replace(audit, scenario=replace(audit.scenario, units={"money": "€", "time": "day"}))))
    assert re.search(r"could lose €[\d,.]+ a day \(\d+%\)", screen) and re.search(r"price would go from €\d", screen)


def test_a_remedy_is_told_once_with_all_that_it_covers(advice):
    both = advice(
        ("adjust", DRAFT, "works", 1.0), ("adjust", f"{PUBLIC}, by day", "works"), ("adjust", PUBLIC, "helps", 0.6)
    )
    assert both.startswith(f"Against {DRAFT} or {PUBLIC}: Use adjust. That removes 60% of the risk.")
    assert both.count("Use adjust.") == 1


def test_a_remedy_that_removes_half_the_risk_is_not_said_to_be_no_help(advice):
    assert "Use mask. That removes 50% of the risk, but attacking still pays." in advice(("mask", DRAFT, "fails", 0.5))
    assert "the runs cannot confirm that" in advice(("mask", DRAFT, "unclear", 0.5))
    assert advice(("mask", DRAFT, "fails", 0.0)).startswith("No remedy that was tried helps.")


def test_there_is_no_share_of_next_to_nothing():
    def estimate(*runs):
        return Estimate.of(np.array(runs))

    change = estimate(0.99, 1.01, 1.0, 1.0)
    assert per_cent(change, estimate(4.0, 4.0, 4.0, 4.0)) == "25%"
    assert per_cent(change, estimate(0.1, 0.1, 0.1, 0.1)) is None
    assert per_cent(change, estimate(-3.0, 5.0, 1.0, 2.0)) is None
