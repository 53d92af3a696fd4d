"""The error that is left after many rounds with steps of order 1 / round: the central limit theorem of the learners."""

import math
from dataclasses import dataclass

import numpy as np

from cajole.checks import as_array, as_positive
from cajole.deception.theory.injection import Injection, as_market, injection_of
from cajole.deception.theory.rest_point import default_samples, rest_points
from cajole.equilibria.continuous.batch import ALL
from cajole.errors import InputError, SolverError
from cajole.leaks.gains import GainRule
from cajole.learners.schedules import Schedule
from cajole.simulation.probing import Probing
from cajole.simulation.scenario import Scenario
from cajole.simulation.steps import default_schedules

CRITICAL_DECAY = 0.5
"""Noise averages out like k ** -0.5, so a start that is forgotten no faster than that sets the error by itself."""
HELD_FAST = 1e-6
"""A direction in which the projection keeps less than this share of a step leads out of the set."""


@dataclass(frozen=True, eq=False)
class ErrorLaw:
    """After k rounds, the reported action scatters about the rest point with covariance `covariance` / k.

    Attributes:
        covariance: By coordinate and coordinate. It is infinite if `decay` is a half or less.
        decay: The start is forgotten like k ** -decay.
        offset: The law is a limit. It takes hold well after this round, once the scatter is small beside the sets.
    """

    covariance: np.ndarray
    decay: float
    offset: float

    def mean_square(self, rounds: float) -> float:
        """The mean squared distance from the rest point."""
        return float(np.trace(self.covariance)) / as_positive(rounds, "rounds")

    def rounds_for(self, accuracy: float) -> float:
        """How many rounds bring the root of that down to `accuracy`."""
        return float(np.trace(self.covariance)) / as_positive(accuracy, "accuracy") ** 2


def error_law(scenario: Scenario, rest: np.ndarray | None = None) -> ErrorLaw:
    """The law for a scenario's own learners and steps.

    Args:
        scenario: A continuous game with its leaks.
        rest: The actions at its rest point, if they are at hand.

    Returns:
        The law, whose `mean_square(rounds)` is the mean squared distance from the rest point.

    Raises:
        InputError: If the law does not cover the scenario.
        SolverError: If no rest point is found.
    """
    scenario = as_market(scenario)
    if reason := outside_law(scenario):
        raise InputError(f"the error law does not cover {reason}. Simulate the scenario instead.")
    injection = injection_of(scenario)
    rest = rest_points(scenario).actions[0] if rest is None else as_array(rest, "rest", (scenario.game.dimension,))
    if np.isnan(rest).any():
        raise SolverError("no rest point was found, so there is none to scatter about.")
    model, injected, size = injection.model, injection.at(injection.pack()), len(rest)
    scales, offset = _schedules(injection)
    problem = model.inequality(injected.couplings, injected.reaches)
    jacobian, field = model.dithered.jacobian(rest[None], injected.couplings)[0], problem.field(rest[None], ALL)

    # Errors live in the face of the set that the rest point is pressed against, and its curvature pulls them in too.
    pressed = field * problem.region.touches(rest[None])
    shrinks, axes = np.linalg.eigh(problem.region.times_slope(np.eye(size)[None], rest - scales * pressed)[0])
    face, shrinks = axes[:, shrinks > HELD_FAST], shrinks[shrinks > HELD_FAST]
    drift = face.T @ (scales[:, None] * jacobian) @ face + np.diag(1 / shrinks - 1)
    noise = face.T @ (scales[:, None] * _estimate_covariance(injection, rest) * scales) @ face
    decay = float(np.linalg.eigvals(drift).real.min(initial=math.inf))
    if decay <= CRITICAL_DECAY:
        return ErrorLaw(np.full((size, size), math.inf), decay, offset)

    # An average is one more state, which follows the iterate at the rate of its weights.
    powers = np.array([-1.0 if each.averaging is None else each.averaging for each in scenario.learners])[model.owners]
    averaged = np.eye(size)[powers >= 0]
    follow = np.diag(powers[powers >= 0] + 1)
    drift = np.block([[drift, np.zeros((len(drift), len(follow)))], [-follow @ averaged @ face, follow]])
    report = np.hstack([face * (powers < 0)[:, None], averaged.T])
    return ErrorLaw(report @ limit_covariance(drift, np.pad(noise, (0, len(follow)))) @ report.T, decay, offset)


def outside_law(scenario: Scenario) -> str | None:
    """What in the scenario the law does not cover, if anything."""
    if any(isinstance(leak.gain, GainRule) for leak in scenario.leaks):
        return "a strength that adapts"
    if not injection_of(scenario).known:
        return "a black box, or a defence of unknown strength"
    if max(scenario.block_lengths) > 1:
        return "learners that hold an action for several rounds"
    for learner in scenario.learners:
        if learner.estimator is None:
            return f"the {learner.name} learner"
        steps = learner.step_size
        if steps is not None and not (isinstance(steps, Schedule) and steps.power == 1):
            return "steps that do not fall like 1 / round"
    return None


def limit_covariance(drift: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The limit of k times the covariance of `x -= (drift @ x + e) / k`, where e has covariance `noise`."""
    from scipy.linalg import matrix_balance, solve_continuous_lyapunov

    if not drift.size:
        return noise
    balanced, (scale, _) = matrix_balance(drift, permute=False, separate=True)
    both = scale * scale[:, None]
    return solve_continuous_lyapunov(balanced - np.eye(len(drift)) / 2, noise / both) * both


def _schedules(injection: Injection) -> tuple[np.ndarray, float]:
    """Each coordinate's scale, and the largest offset."""
    scenario, family, sizes = injection.scenario, injection.family, np.bincount(injection.model.owners)
    steps = [learner.step_size for learner in scenario.learners]
    if None in steps:
        scales, offsets = default_schedules(
            scenario, family.symbols, family.values, Probing(injection.radii, injection.starts)
        )
        defaults = (Schedule(scales[0, own], offsets[0]) for own in scenario.game.slices)
        steps = [given or default for given, default in zip(steps, defaults, strict=True)]
    scales = np.concatenate([np.broadcast_to(step.scale, size) for step, size in zip(steps, sizes, strict=True)])
    return scales, max(step.offset for step in steps)


def _estimate_covariance(injection: Injection, rest: np.ndarray) -> np.ndarray:
    """The covariance of the gradient estimates, for each round."""
    model, learners = injection.model, injection.scenario.learners
    injected, sizes = injection.at(injection.pack()), np.bincount(model.owners)
    probes = injected.probes(default_samples(injection))
    costs, sampled = model.costs(probes.played(rest[None]))[0], probes.coordinates
    # Players who are not sampled dither too, which the slopes of the costs turn into noise for everyone.
    variances = np.delete(injected.radii[0] ** 2 / sizes[model.owners], sampled)
    unsampled = np.delete(model.gradients(rest[None])[0], sampled, axis=1) ** 2 @ variances
    signals, independent = costs.copy(), np.square(injection.scenario.noises) + unsampled
    for player, learner in enumerate(learners):
        own = costs[..., player]
        if learner.estimator == "two-point":
            signals[..., player] = (own - own[:, ::-1]) / 2
        elif learner.estimator == "baseline":
            signals[..., player], rate = own - own.mean(), learner.baseline_rate
            independent[player] += rate / (2 - rate) * (own.var() + independent[player])
    # The noise in a baseline or an observation is independent of this round's dithers.
    per_surprise = sizes[model.owners] * injected.inverse_radii[0] ** 2
    covariance = np.diag(per_surprise * (independent + (signals**2).mean(axis=(0, 1)))[model.owners])
    estimates = (signals[..., model.owners[sampled]] * probes.weights[0]).sum(axis=1) / math.sqrt(costs.shape[1])
    own_noise = np.diag((per_surprise * independent[model.owners])[sampled])
    covariance[np.ix_(sampled, sampled)] = np.cov(estimates.T, bias=True) + own_noise
    return covariance
