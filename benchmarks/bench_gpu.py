"""The resource-allocation loop on a GPU, against JAX on the same card. It prints nothing without both."""

import importlib.util
import math
from functools import partial

from harness import Row, seconds

import cajole
from cajole.engine.cuda import check_available

RADIUS, GAIN = 0.25, 0.8


def jax_experiment():
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    value, reference = jnp.array([[4.0, 5], [6, 4]]), jnp.array([[2 / 3, 2], [8 / 3, 1]])
    reach = RADIUS * jnp.array([[1], [1 + GAIN * (1.3 + 0.3 * math.sqrt(2))]])

    def play(x, key, round):
        first, second = jax.random.split(key)
        uniform, noise = jax.random.uniform(first, (7,)), jax.random.truncated_normal(second, -3, 3, (2,))
        dithers = jnp.stack([jnp.cos(2 * jnp.pi * uniform[:2]), jnp.sin(2 * jnp.pi * uniform[:2])], axis=1)
        channel = jnp.eye(2) + 0.3 * (uniform[3:].reshape(2, 2) - 0.5)
        signal = (uniform[2] < 0.75) * ((channel * dithers[0]).sum(axis=1) + 0.1 * noise)
        played = x + RADIUS * dithers.at[1].add(GAIN * signal)
        costs = (played * (played.sum(axis=0) - value) + 0.12 * jnp.maximum(played - reference, 0) ** 2.5).sum(axis=1)
        return jnp.clip(x - 3 / round * 2 / RADIUS * costs[:, None] * dithers, reach, 5 - reach)

    @partial(jax.jit, static_argnums=(0, 1))
    def experiment(runs, rounds):
        def step(round, x):
            keys = jax.random.split(jax.random.fold_in(jax.random.key(0), round), runs)
            return jax.vmap(play, in_axes=(0, 0, None))(x, keys, round)

        return jax.lax.fori_loop(1, rounds + 1, step, jnp.full((runs, 2, 2), 2.5))

    return lambda runs, rounds: experiment(runs, rounds).block_until_ready()


def rows():
    try:
        check_available()
    except cajole.InputError:
        return
    if not importlib.util.find_spec("jax"):
        return
    baseline = jax_experiment()
    for runs, rounds in ((300, 100_000), (262_144, 100_000)):
        ours = partial(cajole.simulate, "resource-allocation", runs=runs, rounds=rounds, record=rounds, device="cuda")
        times = [seconds(job, 2) / runs / rounds * 1e9 for job in (ours, partial(baseline, runs, rounds))]
        yield Row(f"resource allocation on the GPU, {runs:,} runs", times[0], "ns/round", "JAX", times[1], 20)
