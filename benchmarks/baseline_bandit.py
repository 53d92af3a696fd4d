"""The resource-allocation experiment as a researcher would write it for speed: a scalar loop compiled by Numba.

As a script it runs 300 times 100,000 rounds.
"""

import numba
import numpy as np

RADIUS, GAIN = 0.25, 0.8


@numba.njit(fastmath=True, inline="always")
def cost(own, rival, value, reference):
    excess = max(own - reference, 0.0)
    return own * (own + rival - value) + 0.12 * excess**2.5


@numba.njit(fastmath=True, inline="always")
def glimpse(generator, along, first, second):
    """One coordinate of the leaked signal."""
    noise = generator.standard_normal()
    while abs(noise) > 3:
        noise = generator.standard_normal()
    return along + 0.3 * ((generator.random() - 0.5) * first + (generator.random() - 0.5) * second) + 0.1 * noise


@numba.njit(fastmath=True)
def experiment(generator, runs, rounds):
    """The last iterate of each run."""
    reach = RADIUS * (1 + GAIN * (1.3 + 0.3 * np.sqrt(2)))
    finals = np.empty((runs, 4))
    for run in range(runs):
        x11 = x12 = x21 = x22 = 2.5
        for round in range(1, rounds + 1):
            angle1, angle2 = 2 * np.pi * generator.random(), 2 * np.pi * generator.random()
            u11, u12, u21, u22 = np.cos(angle1), np.sin(angle1), np.cos(angle2), np.sin(angle2)
            p11, p12, p21, p22 = x11 + RADIUS * u11, x12 + RADIUS * u12, x21 + RADIUS * u21, x22 + RADIUS * u22
            if generator.random() < 0.75:
                p21 += RADIUS * GAIN * glimpse(generator, u11, u11, u12)
                p22 += RADIUS * GAIN * glimpse(generator, u12, u11, u12)
            step = 3 / round * 2 / RADIUS
            move1 = step * (cost(p11, p21, 4, 2 / 3) + cost(p12, p22, 5, 2))
            move2 = step * (cost(p21, p11, 6, 8 / 3) + cost(p22, p12, 4, 1))
            x11, x12 = min(max(x11 - move1 * u11, RADIUS), 5 - RADIUS), min(max(x12 - move1 * u12, RADIUS), 5 - RADIUS)
            x21, x22 = min(max(x21 - move2 * u21, reach), 5 - reach), min(max(x22 - move2 * u22, reach), 5 - reach)
        finals[run] = x11, x12, x21, x22
    return finals


if __name__ == "__main__":
    print(experiment(np.random.default_rng(0), 300, 100_000).mean(axis=0))
