from dataclasses import fields
from pathlib import Path

import pytest

from whyrec.cli import main
from whyrec.cli.data_options import DATA_OPTIONS
from whyrec.ingest.columns import Columns

CASES = Path(__file__).parents[1] / "ingest" / "cases"


def test_every_choice_has_an_option():
    assert set(DATA_OPTIONS) == {choice.name for choice in fields(Columns)}


@pytest.mark.parametrize(
    ("case", "answer", "pairs"),
    [
        ("events", "--events purchase", 24),
        ("two-logs", "--role purchases=interactions", 12),
        ("two-digit-years", "--year-first", 48),
        ("stray-rating", "--rating-scale 1 5 --where user_id!=u01", 44),
    ],
)
def test_a_question_names_the_option_that_answers_it(capsys, home, case, answer, pairs):
    assert main(["data", str(CASES / case)]) == 1
    question = capsys.readouterr().err
    assert answer.split()[0] in question and "`" not in question
    assert main(["data", str(CASES / case), *answer.split()]) == 0
    assert f"{pairs} interactions" in capsys.readouterr().out


def test_training_says_what_was_changed(capsys, home):
    options = ["--model", "popularity", "--side", "Delivery=user", "--header-row", "orders=1"]
    assert main(["train", str(CASES / "one-table"), *options]) == 0
    said = capsys.readouterr().err
    assert "Changed, orders.csv: Columns of the user" in said and "'Delivery', 'Customer" in said
    assert "--side COLUMN=SIDE" in said
