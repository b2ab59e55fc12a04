import numpy as np
import pytest

import whyrec
from tests import samples
from whyrec.data.vocabulary import Player
from whyrec.models.gnna2.lift import compute_cosine_and_lift


def test_lift_is_counted_from_the_rows_and_finds_a_planted_rule():
    data = samples.make_planted_rule()
    model = whyrec.train(data, "fm", config={"epochs": 1, "dim": 8}, store=False).context.model
    table = compute_cosine_and_lift(model).set_index(["user_token", "item_token"])
    users, items = (side[data.interactions["label"] == 1] for side in data.pairs)
    student = (data.users["job"] == "student").to_numpy()[users]
    comics = (data.items["genre"] == "comics").to_numpy()[items]
    expected = student.sum() * comics.sum() / len(users)
    rule = (
        model.get_token(Player("user", "job", "student")),
        model.get_token(Player("item", "genre", "comics")),
    )
    assert table["lift"].idxmax() == rule
    assert table["lift"][rule] == pytest.approx(
        np.log(((student & comics).sum() + 5) / (expected + 5))
    )
    user_vector, item_vector = model.get_embeddings()[list(rule)]
    assert table["cosine"][rule] == pytest.approx(
        user_vector @ item_vector / np.linalg.norm(user_vector) / np.linalg.norm(item_vector), 1e-4
    )
