"""Simulate many policies at once. Those that differ only in their numbers share a kernel, whose inputs these are."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from cajole.engine.threads import Hardware
from cajole.games.formula import split_numbers
from cajole.games.payment import Payment
from cajole.simulation.scenario import Scenario
from cajole.simulation.variants import Outcomes, Variants

MOST_INPUT_CELLS = 1024
"""A kernel reads a table of inputs by scanning it, so a larger table of amounts is compiled in."""


@dataclass(frozen=True)
class Template:
    """Payments with their numbers taken out.

    Attributes:
        forms: For each payment: its payer, its payee, and the text around the numbers or the shape of its table.
        fixed: The payments whose tables are too large for that.
    """

    forms: tuple[tuple[Any, Any, tuple[Any, ...]], ...]
    fixed: tuple[Payment, ...]

    @classmethod
    def of(cls, payments: Sequence[Payment]) -> tuple["Template", list[float]]:
        """The template of `payments`, and the numbers that fill it."""
        forms, fixed, numbers = [], [], list[float]()
        for payment in payments:
            form: tuple[Any, ...]
            if isinstance(payment.amount, str):
                form, own = split_numbers(payment.amount)
            elif np.size(payment.amount) <= MOST_INPUT_CELLS:
                form, own = np.shape(payment.amount), np.ravel(payment.amount).tolist()
            else:
                fixed.append(payment)
                continue
            forms.append((payment.payer, payment.payee, form))
            numbers += own
        return cls(tuple(forms), tuple(fixed)), numbers

    def added_to(self, scenario: Scenario, numbers: Any) -> Scenario:
        """`scenario` with these payments too. `numbers` may be symbols."""
        payments, parameters, used = [*scenario.payments, *self.fixed], dict(scenario.parameters), 0
        for payer, payee, form in self.forms:
            if form and isinstance(form[0], str):
                amount: Any = form[0]
                for text in form[1:]:
                    parameters[f"_number{used}"] = numbers[used]
                    amount += f" _number{used} {text}"
                    used += 1
            else:
                amount = numbers[used : used + math.prod(form)].reshape(form)
                used += math.prod(form)
            payments.append(Payment(payer, payee, amount))
        return replace(scenario, payments=payments, parameters=parameters)


@dataclass(frozen=True, eq=False)
class PaidVariants:
    """One scenario under any further payments. It keeps the kernel of each template that it has met."""

    scenario: Scenario
    hardware: Hardware
    _kernels: dict[Template, Variants] = field(default_factory=dict)

    def outcomes(self, batch: Sequence[Sequence[Payment]], **size: Any) -> list[Outcomes]:
        """For each list of payments in `batch`, its outcomes by run. `size` is as for `Variants.outcomes`.

        Raises:
            InputError: If some payments do not fit the game.
        """
        groups: dict[Template, dict[int, list[float]]] = defaultdict(dict)
        for place, payments in enumerate(batch):
            template, numbers = Template.of(payments)
            groups[template][place] = numbers
        found = {}
        for template, members in groups.items():
            rows = np.array(list(members.values()))
            if template not in self._kernels:
                self._kernels[template] = Variants(partial(template.added_to, self.scenario), rows[0], self.hardware)
            outcomes = self._kernels[template].outcomes(rows, **size)
            for row, place in enumerate(members):
                found[place] = Outcomes(*(figures[row] for figures in outcomes))
                if np.isnan(found[place].objectives).all():
                    replace(self.scenario, payments=batch[place])  # Its checks name the fault, if there is one.
        return [found[place] for place in range(len(batch))]
