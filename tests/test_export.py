import io

import numpy as np
import pandas as pd
import pytest

from whyrec.errors import WhyRecError
from whyrec.export import to_csv


def test_csv_escapes_formulas_but_not_numbers():
    table = pd.DataFrame({"=head": ["=1+1", "@a", "-2+3", " +x", "-5", "tea"], "effect": -1.5})
    parsed = pd.read_csv(io.BytesIO(to_csv(table)), dtype={"'=head": str})
    assert list(parsed["'=head"]) == ["'=1+1", "'@a", "'-2+3", "' +x", "-5", "tea"]
    assert (parsed["effect"] == -1.5).all()


@pytest.mark.parametrize(("name", "workers"), [("effects.csv", 1), ("effects.parquet", 2)])
def test_explain_many_matches_explain(trained, tmp_path, name, workers):
    run = trained("gnna2")
    pairs = run.data.interactions.head(60)
    assert run.explain_many(pairs, tmp_path / name, workers=workers) == 60
    table = (pd.read_csv if workers == 1 else pd.read_parquet)(tmp_path / name)
    last_pair_rows = table.groupby(["user_id", "item_id"], sort=False).get_group(
        tuple(pairs.iloc[-1, :2])
    )
    np.testing.assert_allclose(
        last_pair_rows["effect"],
        run.explain(*pairs.iloc[-1, :2]).contributions["effect"],
        atol=1e-6,
    )
    assert (
        table[["user_id", "item_id"]].drop_duplicates().to_numpy().tolist()
        == pairs.iloc[:, :2].to_numpy().tolist()
    )
    with pytest.raises(WhyRecError, match="exists already"):
        run.explain_many(pairs, tmp_path / name)


def test_unknown_pair_writes_no_file(trained, tmp_path):
    pairs = pd.DataFrame({"user_id": ["u1", "nobody"], "item_id": "i1"})
    with pytest.raises(WhyRecError, match="Unknown user 'nobody'"):
        trained("gnna2").explain_many(pairs, tmp_path / "effects.csv")
    assert not list(tmp_path.iterdir())
