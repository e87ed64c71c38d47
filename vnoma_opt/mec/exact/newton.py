"""The linear algebra of a Newton step, for use inside compiled loops."""

import numpy as np

from vnoma_opt.core.arrays import Floats
from vnoma_opt.optim.compiled import compiled


@compiled
def solve_in_place(matrix: Floats, vector: Floats) -> int:
    """Solve a positive definite system given by its lower triangle, skipping its zeros.

    The last unknowns are eliminated first. One that has no curvature left is set to 0.
    Returns about how many entries were touched.
    """
    size, touched = len(vector), 2 * len(vector) ** 2
    filled = np.empty(size, np.int64)
    for last in range(size - 1, -1, -1):
        pivot, count = matrix[last, last], 0
        for row in range(last if pivot > 0 else 0):
            filled[count], count = row, count + (matrix[last, row] != 0)
        for place in range(count):
            row = filled[place]
            factor = matrix[last, row] / pivot
            vector[row] -= factor * vector[last]
            if 4 * place < row:
                for column in filled[: place + 1]:
                    matrix[row, column] -= factor * matrix[last, column]
            else:
                target, source = matrix[row], matrix[last]
                for column in range(row + 1):
                    target[column] -= factor * source[column]
            touched += min(4 * place, row)
    for row in range(size):
        for column in range(row):
            vector[row] -= matrix[row, column] * vector[column]
        vector[row] = vector[row] / matrix[row, row] if matrix[row, row] > 0 else 0.0
    return touched


@compiled
def level_terms(level: float, demand: float, barrier: float) -> tuple[float, float]:
    """What −level² + barrier · ln(level) adds to the gradient, and to minus the Hessian.

    `demand` is twice the load. The Hessian gets what makes it that of the concave dual in prices,
    and a little more, since that dual is linear where deadlines alone set the shares.
    """
    curvature = 2 + barrier / level**2 + 1.02 * max(demand / level - 2, 0.0)
    return barrier / level - 2 * level, curvature
