"""A ridge regression from attribute values to id embeddings, with one penalty per field.

Penalties are chosen by cross-validation, so a column of noise gets zero coefficients.
"""

import numpy as np
import torch
from scipy import sparse

PENALTIES = (np.inf, 300.0, 60.0, 12.0, 2.5, 0.5)
"""In descending order. A value's coefficient is halved when this many entities have the value."""
_FOLD_COUNT = 4
_MAX_DIRECTIONS = 8
_MAX_SEARCH_ROWS = 8_000
_MIN_GAIN = 0.003
"""The share of the validation error that a field must remove to get a finite penalty."""
_SEARCH_ITERATIONS, _FINAL_ITERATIONS = 12, 60


def fit_ridge_coefficients(
    values: np.ndarray, fields: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Return [tokens, D] coefficients, of which row 0 is the intercept.

    `values` [N, W] holds each entity's tokens, `fields` each token's field, and `targets` [N, D].
    """
    coefficients = np.zeros((len(fields), targets.shape[1]), np.float32)
    coefficients[0] = mean = targets.mean(0)
    rows, columns = np.nonzero(values)
    tokens, features = np.unique(values[rows, columns], return_inverse=True)
    if not len(tokens) or len(values) < 2 * _FOLD_COUNT:
        return coefficients
    indicators = sparse.csr_array(
        (np.ones(len(rows), np.float32), (rows, features)), (len(values), len(tokens))
    )
    ones = np.ones((len(values), 1), np.float32)
    # The last column is the unpenalised intercept.
    design = sparse.hstack([indicators, sparse.csr_array(ones)], format="csr")
    centred = (targets - mean).astype(np.float32)
    penalties = _choose_penalties(design, fields[tokens], centred)
    solution = _solve_ridge(design, ones, penalties[:, None], centred, _FINAL_ITERATIONS)
    coefficients[tokens] = solution[:-1]
    coefficients[0] += solution[-1]
    return coefficients


def _choose_penalties(
    design: sparse.csr_array, fields: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """One penalty per column of `design`, by coordinate descent on the validation error."""
    sampled_rows = np.random.RandomState(0).permutation(design.shape[0])[:_MAX_SEARCH_ROWS]
    design, targets = design[sampled_rows], targets[sampled_rows]
    # NumPy's SVD leaves BLAS threads spinning, which slows the training that follows.
    directions = torch.linalg.svd(torch.from_numpy(targets), full_matrices=False).Vh.numpy()
    targets = np.einsum("nd,kd->nk", targets, directions[:_MAX_DIRECTIONS])
    # Each combination of candidate, fold and direction is one column of a single solve.
    shape = len(PENALTIES), _FOLD_COUNT, targets.shape[1]
    candidate, fold, direction = np.indices(shape).reshape(3, -1)
    row_folds = np.arange(len(sampled_rows))[:, None] % _FOLD_COUNT
    train_mask = (row_folds != fold).astype(np.float32)
    expected = targets[:, direction]
    penalties = np.append(np.full(len(fields), 12.0, np.float32), np.float32(0))
    field_indices, value_counts = np.unique(fields, return_counts=True)
    # Fields with many values go first, so that coarser ones are evaluated beside their final state.
    for field in field_indices[np.argsort(-value_counts, kind="stable")]:
        in_field = np.append(fields == field, False)
        candidates = np.repeat(penalties[:, None], len(candidate), 1)
        candidates[in_field] = np.array(PENALTIES)[candidate]
        solution = _solve_ridge(design, train_mask, candidates, expected, _SEARCH_ITERATIONS)
        residuals = design @ solution - expected
        errors = np.bincount(candidate, (residuals**2 * (1 - train_mask)).sum(0))
        best = int(errors.argmin())
        penalties[in_field] = PENALTIES[best if errors[best] < errors[0] * (1 - _MIN_GAIN) else 0]
    return penalties


def _solve_ridge(
    design: sparse.csr_array,
    weights: np.ndarray,
    penalties: np.ndarray,
    targets: np.ndarray,
    max_iterations: int,
) -> np.ndarray:
    """(XᵀWX + Λ) β = XᵀWy for each column, by conjugate gradients. An infinite Λ keeps β at 0."""
    transposed = design.T.tocsr()
    preconditioner = 1 / (transposed @ weights + penalties + np.float32(1e-6))
    finite_penalties = np.where(np.isinf(penalties), np.float32(0), penalties)
    residual = transposed @ (weights * targets)
    solution, direction = np.zeros_like(residual), preconditioner * residual
    norm = (residual * direction).sum(0)
    tolerance = norm * 1e-10
    for _ in range(max_iterations):
        is_active = norm > tolerance
        if not is_active.any():
            break
        product = transposed @ (weights * (design @ direction)) + finite_penalties * direction
        step_size = is_active * norm / ((direction * product).sum(0) + ~is_active)
        solution += step_size * direction
        residual -= step_size * product
        previous_norm, norm = norm, (residual**2 * preconditioner).sum(0)
        momentum = is_active * norm / (previous_norm + ~is_active)
        direction = preconditioner * residual + momentum * direction
    return solution
