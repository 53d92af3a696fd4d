"""Equilibria of generated games against brute force. ORDINARY_GAMES=500 runs the full study."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose
from ordinary_games import ordinary_game

import cajole
from cajole.simulation.defaults import default_rows
from cajole.simulation.family import Family

SEEDS = range(int(os.environ.get("ORDINARY_GAMES", "8")))


def listed(ordinary):
    return np.reshape(
        [ordinary.in_own_units(each.actions) for each in cajole.nash_equilibria(ordinary.game).found],
        (-1, len(ordinary.owners)),
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_no_equilibrium_is_false_and_no_stable_one_is_missed(seed):
    ordinary = ordinary_game(seed)
    solution, found = cajole.solve(ordinary.scenario(leaks=[cajole.Leak("p1", "p0", 0.3)])), listed(ordinary)
    assert str(solution) and (len(found) or "entry fees" in ordinary.features)
    for actions in found:
        assert ordinary.regrets(actions).max() < 1e-6
    if ordinary.affine:
        stabilities = [each.stability for each in solution.equilibria.found]
        expected = ordinary.stationary_points()
        assert len(found) == len(expected) and solution.equilibria.complete
        for point, stable in expected:
            nearest = np.abs(found - point).max(axis=1).argmin()
            assert_allclose(found[nearest], point, atol=1e-8)
            assert stabilities[nearest] == ("stable" if stable else "unstable")
        assert stabilities == sorted(stabilities)
    if len(found):
        best_honest = max(each.objectives.sum() for each in solution.equilibria.found)
        assert cajole.joint_optimum(ordinary.game).objectives.sum() >= best_honest


@pytest.mark.parametrize("seed", SEEDS)
def test_neither_a_slack_bound_nor_a_unit_moves_an_equilibrium_or_a_default(seed):
    def figures(ordinary):
        scenario = ordinary.scenario()
        radii, starts = (ordinary.in_own_units(np.concatenate(each)) for each in (scenario.radii, scenario.starts))
        steps = default_rows(Family(scenario))[0]
        return np.concatenate([radii, starts, steps[:-1] / ordinary.units**2, steps[-1:]])

    ordinary = ordinary_game(seed)
    if not len(found := listed(ordinary)):
        return
    others = [ordinary.rescaled(seed % len(ordinary.owners))]
    if (slack := ordinary.slack_coordinates(found)).size:
        others.append(ordinary.widened(slack[seed % len(slack)]))
    for other in others:
        assert_allclose(figures(other), figures(ordinary), rtol=0.02, atol=1e-9)
