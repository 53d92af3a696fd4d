"""A tuned path for scenarios in which every player uses Hedge. It draws from the same law as the plain rule.

A plain round costs each player an exponential and an addition for each of her actions. Three ideas avoid both:

- `sampling`: weights are frozen for a block of rounds, and rejection sampling keeps the draws exact.
- `sampling`, again: a sale raises the score of every bid from a threshold on, so a round only counts its threshold,
  and prefix sums turn the counts into scores once a block.
- `terms`: a payment is split into products of a number that the rivals set and a row over the player's own actions,
  so no table of all profiles is needed.

`description` is what the path is told about a game, `layout` turns that into arrays, `payoffs`, `rounds` and `spread`
are the other Numba kernels, and `runner` plays runs on threads.
"""
