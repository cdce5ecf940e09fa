"""From the weights that a user gives to whole numbers in the same proportion."""

import math
import numbers
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.backends import to_numpy
from unisample.order.interleave import MAX_WEIGHT


def exact(name: str, value: Any) -> Fraction:
    """A number as it was meant: 0.1 is a tenth, and 1 / 3 a third."""
    if type(value) is int and value >= 0:
        return Fraction(value)
    number = to_numpy(value)
    number = number[()] if isinstance(number, np.ndarray) else number
    if isinstance(number, bool) or not isinstance(number, numbers.Real | Decimal):
        raise TypeError(f"{name} must be a number, got {show(value)}")
    if number != number or not 0 <= number < math.inf:  # type: ignore[operator]
        raise ValueError(f"{name} must be finite and not negative, got {number}")
    if isinstance(number, Decimal) and abs(number.adjusted()) > 400:
        raise ValueError(f"{name} must lie within the range of a float, got {number}")
    printed = Fraction(str(number))
    if isinstance(number, float | np.floating):
        simple = printed.limit_denominator(10_000)
        return simple if type(number)(float(simple)) == number else printed
    return printed


def whole_weights(weights: list[Fraction], temperature: Fraction) -> list[int]:
    """Positive weights, each to the power `1 / temperature`, as integers.

    They are exact if their sum can be `MAX_WEIGHT` or less, and otherwise rounded to that.
    """
    top = max(weights, default=Fraction(1))
    if weights.count(top) == len(weights):
        return [1] * len(weights)
    shares = [weight / top for weight in weights]
    if temperature != 1:
        # Unlike the C library's pow, decimal's gives the same digits on every machine.
        context = Context(40, rounding="ROUND_HALF_EVEN", Emin=-99, Emax=10**6, traps=[])
        power = context.divide(temperature.denominator, temperature.numerator)
        powers = {
            share: Fraction(context.power(context.divide(*share.as_integer_ratio()), power))
            for share in set(shares)
        }
        shares = [_simplified(powers[share]) for share in shares]
    scale = 1
    for share in shares:
        scale = min(math.lcm(scale, share.denominator), MAX_WEIGHT + 1)
    if scale <= MAX_WEIGHT and all(shares) and sum(shares) * scale <= MAX_WEIGHT:
        return [int(share * scale) for share in shares]
    scaled = [share.numerator * (MAX_WEIGHT << 20) // share.denominator for share in shares]
    total, room = sum(scaled), MAX_WEIGHT - len(shares)
    return [max(share * room // total, 1) for share in scaled]


def _simplified(share: Fraction) -> Fraction:
    """The square root of 1/9 is a third, and not forty threes."""
    simple = share.limit_denominator(10_000)
    return simple if abs(simple - share) * 10**30 < share else share
