"""Zero-centering of each field's embeddings.

Without it, all values of a side drift in one direction, which encodes only popularity, and every
row of the cosine matrix becomes the same.
"""

import numpy as np
import torch

from whyrec.data.dataset import SIDES
from whyrec.models.trainable import EMBEDDING_KEY, Recommender


class EmbeddingCentering:
    def __init__(self, model: Recommender) -> None:
        self.table = model.get_parameter(EMBEDDING_KEY)
        token_counts = np.zeros(len(model.vocabulary))
        for side, indices in zip(SIDES, model.split.data.pairs, strict=True):
            tokens = model.get_attribute_tokens(side)
            degrees = np.bincount(indices[model.rows], minlength=len(tokens))
            weights = degrees.repeat(tokens.shape[1])
            token_counts += np.bincount(tokens.ravel(), weights, len(token_counts))
        self.blocks = []
        for key in model.vocabulary.attribute_fields:
            first_token, values = model.vocabulary.blocks[key]
            rows = slice(first_token, first_token + len(values))
            # Centering would set the embedding of a field's only value to zero.
            if len(values) > 1:
                frequencies = token_counts[rows] / token_counts[rows].sum()
                self.blocks.append((rows, model.to_tensor(frequencies, torch.float)))

    @torch.no_grad()
    def project_gradients(self) -> None:
        """Remove the gradient component that centering cancels, which would bias Adam's moments."""
        gradient = self.table.grad
        if gradient is None or gradient.is_sparse:
            return
        for rows, frequencies in self.blocks:
            gradient[rows].addr_(frequencies, gradient[rows].sum(0), alpha=-1)

    @torch.no_grad()
    def center_embeddings(self) -> None:
        """Subtract each field's mean embedding, weighted by interaction count."""
        for rows, frequencies in self.blocks:
            self.table[rows] -= frequencies @ self.table[rows]
