"""The linear algebra of a Newton step, for use inside compiled loops."""

from vnoma_opt.core.arrays import Floats
from vnoma_opt.optim.compiled import compiled


@compiled
def solve_in_place(matrix: Floats, vector: Floats) -> int:
    """Solve a positive definite system given by its lower triangle, skipping its zeros.

    The last unknowns are eliminated first. One that has no curvature left is set to 0.
    Returns about how many entries were touched.
    """
    size, touched = len(vector), 2 * len(vector) ** 2
    for last in range(size - 1, -1, -1):
        pivot = matrix[last, last]
        if not pivot > 0:
            continue
        for row in range(last):
            if matrix[last, row] != 0:
                factor = matrix[last, row] / pivot
                vector[row] -= factor * vector[last]
                target, source, touched = matrix[row], matrix[last], touched + row
                for column in range(row + 1):
                    target[column] -= factor * source[column]
    for row in range(size):
        for column in range(row):
            vector[row] -= matrix[row, column] * vector[column]
        vector[row] = vector[row] / matrix[row, row] if matrix[row, row] > 0 else 0.0
    return touched


@compiled
def level_terms(level: float, demand: float, barrier: float) -> tuple[float, float]:
    """What −level² + barrier · ln(level) adds to the gradient, and to minus the Hessian.

    `demand` is twice the load. The Hessian gets what makes it that of the concave dual in prices.
    """
    curvature = 2 + barrier / level**2 + max(demand / level - 2, 0.0)
    return barrier / level - 2 * level, curvature
