"""A slice of `benchmarks/study_audits.py`."""

import pytest
from ordinary_audits import faults_of, largest_change, variants_of
from ordinary_games import KINDS, ordinary_game

import cajole


@pytest.mark.parametrize("kind", KINDS)
def test_brute_force_finds_no_fault_and_units_and_slack_bounds_move_nothing(kind):
    seed, ordinary = next((seed, game) for seed in range(99) if len((game := ordinary_game(seed, kind)).owners) == 2)
    audit = cajole.audit(ordinary.scenario(rounds=10_000), threat="deception")
    assert faults_of(ordinary, audit) == []
    for variant in variants_of(ordinary, audit, seed).values():
        assert largest_change(audit, cajole.audit(variant.scenario(rounds=10_000), threat="deception")) < 0.05
