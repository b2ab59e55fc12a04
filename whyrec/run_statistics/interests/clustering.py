"""Item embeddings from co-occurrence and attributes, and their weighted k-means clusters."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

from whyrec.models.id_regression import fit_ridge_coefficients

_RANK = 16
_DEGREE_REGULARIZATION = 3.0
"""Added to every degree, so that tiny connected components do not dominate the spectrum."""
_COUNT_PRIOR = 10.0
"""The interaction count at which an item's own embedding gets half of its weight."""
_ATTRIBUTE_WEIGHT = 4.0
_MAX_SVD_INTERACTIONS = 1_000_000
_MAX_FITTED_ITEMS = 5_000
_MAX_CENTROID_SIMILARITY = 0.88
_RESTART_COUNT, _MAX_ITERATIONS = 8, 40


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """Unit rows; a zero row stays zero."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)


def select_fitted_items(item_counts: np.ndarray) -> np.ndarray:
    """The indices of the most popular items that have interactions."""
    items = np.argsort(-item_counts, kind="stable")[:_MAX_FITTED_ITEMS]
    return items[item_counts[items] > 0]


def embed_cooccurrence(users: np.ndarray, items: np.ndarray, item_counts: np.ndarray) -> np.ndarray:
    """[items, rank]: the SVD of the degree-normalized matrix, without the popularity direction."""
    user_counts = np.bincount(users, minlength=1)
    user_scales, item_scales = (
        (counts + _DEGREE_REGULARIZATION) ** -0.5 for counts in (user_counts, item_counts)
    )
    entries = (user_scales[users] * item_scales[items]).astype(np.float32)
    matrix = sparse.csr_array((entries, (users, items)), (len(user_counts), len(item_counts)))
    active_users = np.flatnonzero(user_counts)
    sample = matrix[active_users[:: 1 + len(users) // _MAX_SVD_INTERACTIONS]].astype(float)
    rank = min(_RANK + 1, min(sample.shape) - 1)
    if rank < 1:
        return np.zeros((len(item_counts), 1))
    _, singular_values, components = svds(sample, rank, tol=1e-6, rng=0)
    embeddings = components.T * singular_values
    if sample.nnz < matrix.nnz:
        # Fold in the users outside the sample, whose items would otherwise have no embedding.
        embeddings = matrix.T @ (matrix @ (components.T / singular_values.clip(min=1e-6)))
    popularity = normalize_rows(item_counts * item_scales)
    return normalize_rows(embeddings - np.outer(popularity, popularity @ embeddings))


def blend_attributes(
    embeddings: np.ndarray, item_counts: np.ndarray, tokens: np.ndarray, token_fields: np.ndarray
) -> np.ndarray:
    """Add the ridge prediction from the attribute `tokens` [items, W], which noise does not get."""
    fitted = select_fitted_items(item_counts)
    blended = embeddings * (item_counts / (item_counts + _COUNT_PRIOR))[:, None]
    coefficients = fit_ridge_coefficients(tokens[fitted], token_fields, embeddings[fitted])
    coefficients[0] = 0  # Row 0 is the intercept, and token 0 is padding.
    for column in tokens.T:
        blended += _ATTRIBUTE_WEIGHT * coefficients[column]
    return normalize_rows(blended)


def fit_centroids(points: np.ndarray, weights: np.ndarray, cluster_count: int) -> np.ndarray:
    """Spherical k-means with k-means++ restarts; the heaviest cluster first.

    scikit-learn's KMeans takes a second to import, several times the duration of this fit.
    """
    random = np.random.RandomState(0)
    fits = [_run_kmeans(points, weights, cluster_count, random) for _ in range(_RESTART_COUNT)]
    centroids = max(fits, key=lambda fit: weights @ (points @ fit.T).max(1))
    centroids = _merge_similar_clusters(points, weights, centroids)
    masses = np.bincount((points @ centroids.T).argmax(1), weights, len(centroids))
    order = np.argsort(-masses, kind="stable")
    return centroids[order[masses[order] > 0]]


def _merge_similar_clusters(
    points: np.ndarray, weights: np.ndarray, centroids: np.ndarray
) -> np.ndarray:
    """Data with fewer groups than clusters would otherwise have them split by noise."""
    while len(centroids) > 2:
        similarities = np.triu(centroids @ centroids.T, 1)
        if similarities.max() < _MAX_CENTROID_SIMILARITY:
            break
        first, second = divmod(int(similarities.argmax()), len(centroids))
        is_member = np.isin((points @ centroids.T).argmax(1), (first, second))
        centroids[first] = normalize_rows((weights * is_member) @ points)
        centroids = np.delete(centroids, second, 0)
    return centroids


def _run_kmeans(
    points: np.ndarray, weights: np.ndarray, cluster_count: int, random: np.random.RandomState
) -> np.ndarray:
    seeds, distances = [], np.ones(len(points))
    for _ in range(cluster_count):
        probabilities = weights * distances + 1e-12
        seeds.append(random.choice(len(points), p=probabilities / probabilities.sum()))
        distances = np.minimum(distances, 1 - points @ points[seeds[-1]]).clip(min=0)
    centroids, assignments = points[seeds], np.full(len(points), -1)
    for _ in range(_MAX_ITERATIONS):
        previous, assignments = assignments, (points @ centroids.T).argmax(1)
        if np.array_equal(previous, assignments):
            break
        memberships = (assignments == np.arange(cluster_count)[:, None]) * weights
        centroids = normalize_rows(memberships @ points)
    return centroids
