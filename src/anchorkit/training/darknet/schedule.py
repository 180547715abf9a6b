"""The batch and the learning rate that a cfg's `[net]` asks for."""

import math
from collections.abc import Callable

from anchorkit.errors import notices
from anchorkit.network.cfg import Section

_MOST = 2**31
_SOUND_BATCH = 64
_SOUND_SUBDIVISIONS = 16


class Schedule:
    """An iteration learns from `subdivisions` parts of `part` images each. Iterations count from 1."""

    def __init__(self, net: Section) -> None:
        batch = net.integer("batch", 1, most=65_536)
        self.subdivisions = net.integer("subdivisions", 1)
        if batch == 1:
            batch = _SOUND_BATCH
            self.subdivisions = _SOUND_SUBDIVISIONS
            notices.warning(
                f"batch=1 is for testing. Training with batch={batch}, subdivisions={self.subdivisions}."
            )
        if self.subdivisions > batch:
            raise net.invalid("subdivisions", f"at most the batch, {batch}")
        self.part = batch // self.subdivisions
        self.batch = self.part * self.subdivisions
        self.iterations = net.integer("max_batches", most=_MOST)
        self.base = _at_least(net, "learning_rate", 0.001)
        self.power = _at_least(net, "power", 4)
        self.momentum = _at_least(net, "momentum", 0.9)
        self.decay = _at_least(net, "decay", 0.0001)
        self.burn_in = net.integer("burn_in", 0, least=0, most=_MOST)
        self._share = self._policy(net)

    def rate(self, iteration: int) -> float:
        if iteration < self.burn_in:
            return self.base * (iteration / self.burn_in) ** self.power
        return self.base * self._share(iteration)

    def _policy(self, net: Section) -> Callable[[int], float]:
        steps = net.numbers("steps")
        scales = net.numbers("scales")
        step = net.integer("step", 1, most=_MOST)
        gamma = net.number("gamma", 1)
        cycle = net.integer("sgdr_cycle", self.iterations, most=_MOST)
        growth = net.integer("sgdr_mult", 2)
        floor = net.number("learning_rate_min", 0.00001) / (self.base or 1)

        def restarts(iteration: int) -> float:
            length = cycle
            while iteration > length:
                iteration = iteration - length
                length = length * growth
            return floor + (1 - floor) * (1 + math.cos(math.pi * iteration / length)) / 2

        policies: dict[str, Callable[[int], float]] = {
            "constant": lambda n: 1,
            "steps": lambda n: math.prod(scale for at, scale in zip(steps, scales, strict=False) if at <= n),
            "step": lambda n: net.number("scale", 1) ** (n // step),
            "exp": lambda n: gamma**n,
            "poly": lambda n: (1 - n / self.iterations) ** self.power,
            "sigmoid": lambda n: (1 - math.tanh(gamma * (n - step) / 2)) / 2,
            "sgdr": restarts,
        }
        name = net.choice("policy", "constant", policies)
        if name == "steps" and (not steps or len(scales) < len(steps)):
            raise net.invalid("scales" if steps else "steps", "a list, with a scale for each step")
        if (key := {"step": "scale", "exp": "gamma"}.get(name)) and not 0 < net.number(key, 1) <= 1:
            raise net.invalid(key, "a number over 0, and at most 1")
        return policies[name]


def _at_least(net: Section, key: str, default: float) -> float:
    if (value := net.number(key, default)) < 0:
        raise net.invalid(key, "a number from 0")
    return value
