from types import SimpleNamespace

from cajole.auditing.attack import worst_first


def test_attacks_that_tie_keep_their_order():
    first, second = (SimpleNamespace(name=name, confirmed=True, rank=1.0) for name in "ab")
    unconfirmed = SimpleNamespace(confirmed=False, gain=5.0)
    assert worst_first([unconfirmed, first, second]) == [first, second, unconfirmed]
