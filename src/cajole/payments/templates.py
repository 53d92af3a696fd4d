"""Simulate many policies at once. Those that differ only in their numbers share a kernel, whose inputs these are."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from cajole.engine.symbolic import is_symbolic
from cajole.engine.threads import Hardware
from cajole.games.formula import split_numbers
from cajole.games.payment import Payment
from cajole.simulation.defaults import default_rows
from cajole.simulation.family import Family
from cajole.simulation.scenario import Scenario
from cajole.simulation.variants import Outcomes, Variants

MOST_INPUT_CELLS = 1024
"""A kernel reads a table of inputs by scanning it, so a larger table of amounts is compiled in."""


class Form(NamedTuple):
    """A payment with its numbers taken out.

    Attributes:
        payment: Its payer and payee. Its amount is None, unless it is a table that is too large for inputs.
        stretches: The text of a formula around its numbers.
        shape: The shape of its numbers.
    """

    payment: Payment
    stretches: tuple[str, ...] = ()
    shape: tuple[int, ...] = (0,)

    @classmethod
    def of(cls, payment: Payment) -> tuple["Form", list[float]]:
        """The form of `payment`, and the numbers that fill it."""
        if isinstance(payment.amount, str):
            stretches, numbers = split_numbers(payment.amount)
            return cls(replace(payment, amount=None), stretches, (len(numbers),)), numbers
        if np.size(payment.amount) > MOST_INPUT_CELLS:
            return cls(payment), []
        return cls(replace(payment, amount=None), (), np.shape(payment.amount)), np.ravel(payment.amount).tolist()

    def filled(self, switch: Any, numbers: Any, prefix: str) -> tuple[Payment, dict[str, Any]]:
        """The payment times `switch`, and the parameters that its formula reads, whose names begin with `prefix`."""
        if not self.stretches:
            table = numbers.reshape(self.shape) if self.payment.amount is None else self.payment.amount
            return replace(self.payment, amount=switch * table if numbers.size else table), {}
        parameters = {f"{prefix}_{place}": number for place, number in enumerate(numbers)}
        text = "".join(f"{stretch} {name} " for stretch, name in zip(self.stretches, [*parameters, ""], strict=True))
        if is_symbolic(switch):
            text, parameters = f"{prefix} * ({text})", {**parameters, prefix: switch}
        return replace(self.payment, amount=text), parameters


Filling = Mapping[Form, Sequence[float]]


@dataclass(frozen=True, eq=False)
class Template:
    """The payments that one kernel can make. Each has a switch, so the kernel also serves a policy with only some.

    Attributes:
        example: The numbers of the first policy, by form. They stand in where a payment is switched off.
    """

    example: Filling

    def inputs(self, filling: Filling) -> list[float]:
        """For each form in turn, its switch and its numbers."""
        inputs: list[float] = []
        for form, idle in self.example.items():
            inputs += [1.0, *filling[form]] if form in filling else [0.0, *idle]
        return inputs

    def serves(self, filling: Filling) -> bool:
        """A formula may be undefined where nobody pays, and a large table has no switch, so those never stand idle."""
        idle = self.example.keys() - filling.keys()
        if idle and (not filling or any(form.payment.amount is not None for form in idle)):
            return False
        return filling.keys() <= self.example.keys()

    def added_to(self, scenario: Scenario, inputs: Any) -> Scenario:
        """`scenario` with these payments too. `inputs` may be symbols."""
        payments, parameters, start = list(scenario.payments), dict(scenario.parameters), 0
        for place, form in enumerate(self.example):
            stop = start + 1 + math.prod(form.shape)
            switch, numbers, start = inputs[start], inputs[start + 1 : stop], stop
            if is_symbolic(switch) or switch:
                payment, read = form.filled(switch, numbers, f"_payment{place}")
                payments.append(payment)
                parameters |= read
        return scenario.with_payments(payments, parameters)


@dataclass(frozen=True, eq=False)
class PaidVariants:
    """A scenario under any further payments. It keeps the kernel of each template that it has met.

    Attributes:
        scenario_at: Makes the scenario from some numbers of its own, such as a reserve. They may be symbols.
        hardware: Where to simulate.
        setting: Those numbers. A copy with other ones, made by `dataclasses.replace`, shares the kernels.
        unpaid_scales: Whether learners may take the scale of their payoffs from the unpaid scenario. That changes their
            steps somewhat, and saves working it out for each policy, which in a large game outlasts a short run.
    """

    scenario_at: Callable[[Any], Scenario]
    hardware: Hardware
    setting: Sequence[float] = ()
    unpaid_scales: bool = False
    _kernels: dict[Template, Variants] = field(default_factory=dict)

    def outcomes(self, batch: Sequence[Sequence[Payment]], **size: Any) -> list[Outcomes]:
        """For each list of payments in `batch`, its outcomes by run. `size` is as for `Variants.outcomes`.

        No two payments of a list may be between the same pair.

        Raises:
            InputError: If some payments do not fit the game.
        """
        fillings = [dict(map(Form.of, payments)) for payments in batch]
        groups: dict[Template, dict[int, list[float]]] = defaultdict(dict)
        # The policies with most payments come first, so that their kernels can serve the others.
        for place in sorted(range(len(batch)), key=lambda place: -len(fillings[place])):
            template = self._template_for(fillings[place])
            groups[template][place] = [*self.setting, *template.inputs(fillings[place])]
        found = {}
        for template, rows in groups.items():
            outcomes = self._kernels[template].outcomes(np.array(list(rows.values())), defaults=self._defaults, **size)
            for row, place in enumerate(rows):
                found[place] = Outcomes(*(figures[row] for figures in outcomes))
                if np.isnan(found[place].objectives).all():
                    replace(self.scenario_at(self.setting), payments=batch[place])  # Its checks name any fault.
        return [found[place] for place in range(len(batch))]

    @cached_property
    def _defaults(self) -> np.ndarray | None:
        return default_rows(Family(self.scenario_at(self.setting)))[0] if self.unpaid_scales else None

    def _template_for(self, filling: Filling) -> Template:
        template = next((known for known in self._kernels if known.serves(filling)), None)
        if template is None:
            template = Template(filling)
            example = np.array([*self.setting, *template.inputs(filling)])
            self._kernels[template] = Variants(partial(self._paid, template), example, self.hardware)
        return template

    def _paid(self, template: Template, inputs: Any) -> Scenario:
        count = len(self.setting)
        return template.added_to(self.scenario_at(inputs[:count]), inputs[count:])
