"""An option's best split, found globally (docs/theory-mec.md, section 2.2)."""

from math import inf

from vnoma_opt.core.arrays import Floats
from vnoma_opt.mec.exact.congestion import Delays, row_of, split_range, terms_of
from vnoma_opt.mec.exact.lagrangian import Priced
from vnoma_opt.mec.exact.records import Records, Restriction
from vnoma_opt.mec.exact.subproblem import lagrangian, solve_option
from vnoma_opt.optim.compiled import compiled

_ACCURACY = 1e-7
_MOST_POINTS = 200


@compiled
def best_split(
    option: Records, delays: Delays, low: float, high: float, air_level: float, run_level: float
) -> tuple[float, float]:
    """A lower bound on the option's value over these splits, and the best split that was tried."""
    at_low = solve_option(option, low, terms_of(delays, low, air_level, run_level))
    if low == high:
        return at_low.value, low
    at_high = solve_option(option, high, terms_of(delays, high, air_level, run_level))
    best, split = min(at_low.value, at_high.value), low if at_low.value <= at_high.value else high
    intervals, bound, points = [(low, high, at_low, at_high)], inf, 2
    while intervals:
        low, high, at_low, at_high = intervals.pop()
        # Each end's Lagrangian is concave, so it is above its chord. An infeasible end has the
        # weights 0, so the other end's chord stands for both.
        left = at_low if at_low.value < inf else at_high
        right = at_high if at_high.value < inf else at_low
        if left.value == inf:
            bound = min(bound, 0.0)
            continue
        low_terms = terms_of(delays, low, air_level, run_level)
        high_terms = terms_of(delays, high, air_level, run_level)
        left_low = lagrangian(option, low, low_terms, left)
        left_high = lagrangian(option, high, high_terms, left)
        right_low = lagrangian(option, low, low_terms, right)
        right_high = lagrangian(option, high, high_terms, right)
        least, where = min(max(left_low, right_low), max(left_high, right_high)), 0.5
        lead_low, lead_high = left_low - right_low, left_high - right_high
        if lead_low * lead_high < 0:
            where = lead_low / (lead_low - lead_high)
            # Rounding may misplace the crossing, but the lower chord there is still a bound.
            on_left = left_low + where * (left_high - left_low)
            least = min(least, on_left, right_low + where * (right_high - right_low))
        if least >= best * (1 - _ACCURACY) or points >= _MOST_POINTS:
            bound = min(bound, least)
            continue
        middle = low + (high - low) * min(max(where, 0.02), 0.98)
        at_middle = solve_option(option, middle, terms_of(delays, middle, air_level, run_level))
        if at_middle.value < best:
            best, split = at_middle.value, middle
        points += 1
        halves = (low, middle, at_low, at_middle), (middle, high, at_middle, at_high)
        first = int(at_high.value < at_low.value)  # the more promising half is taken first
        intervals.append(halves[1 - first])
        intervals.append(halves[first])
    return max(min(bound, best), 0.0), split


@compiled
def price_splits(options: Records, node: Restriction, prices: Floats, priced: Priced) -> None:
    """Replace each splittable option's value by its bound over the splits that the node allows."""
    for index in range(len(options)):
        option = options[index]
        if not (option["splittable"] and node.allowed[index]):
            continue
        task, delays = option["task"], row_of(node.delays, index)
        air_level, run_level = prices[option["radio"]], prices[option["server"]]
        low, high = split_range(option, delays, node.least_split[task], node.most_split[task])
        bound, split = best_split(option, delays, low, high, air_level, run_level)
        solved = solve_option(option, split, terms_of(delays, split, air_level, run_level))
        priced.value[index], priced.split[index] = bound + priced.charge[index], split
        priced.air_load[index], priced.run_load[index] = solved.air_load, solved.run_load
        priced.least[task] = min(priced.least[task], priced.value[index])
