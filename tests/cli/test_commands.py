import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import whyrec
from tests import samples
from tests.timed_shop import store_timed_shop_run
from whyrec.cli import main
from whyrec.export import to_json_value

DEMO_PAIR = ["--user", "1", "--item", "129005"]


@pytest.fixture
def run_command(capsys, home):
    def invoke(*arguments):
        assert main(list(map(str, arguments))) == 0, capsys.readouterr().err
        output = capsys.readouterr().out
        return json.loads(output) if "--json" in arguments else output

    return invoke


@pytest.fixture
def data_directory(tmp_path):
    (tmp_path / "shop").mkdir()
    for name, table in zip(
        ("interactions", "users", "items"), samples.make_shop_frames(), strict=True
    ):
        table.rename(columns={"rating": "grade given"}).to_csv(
            tmp_path / "shop" / f"{name}.csv", index=False
        )
    return tmp_path / "shop"


def test_data_train_predict_explain_and_delete(run_command, data_directory, tmp_path):
    columns = ["--rating-column", "grade given", "--item-kind", "tags=ignore"]
    report = run_command("data", data_directory, *columns, "--json")
    assert (report["users"], report["interactions"]) == (60, 826)
    assert report["fields"]["item"] == ["kind"]
    run_directory = tmp_path / "run"
    training = ["--model", "lnnsr", "--set", "epochs=2", "--out", run_directory]
    assert "RMSE" in run_command("train", data_directory, *columns, *training)
    run_summary = run_command("runs", "--json")[0]
    expected = {"dataset": "shop", "model": "lnnsr", "variant": "full", "seed": 0}
    assert run_summary.items() >= expected.items()
    assert run_command("evaluate", run_directory, "--json")["metrics"] == run_summary["metrics"]

    (tmp_path / "pairs.csv").write_text("Item Id;UserID\ni5;u3\ni0;u0\n")
    scores = pd.read_csv(io.StringIO(run_command("predict", "shop/lnnsr", tmp_path / "pairs.csv")))
    assert list(scores.columns) == ["user_id", "item_id", "score"]
    explanation = run_command(
        "explain", run_summary["id"], "--user", "u3", "--item", "i5", "--json"
    )
    assert explanation["score"] == pytest.approx(scores["score"][0], abs=1e-5)
    assert sum(row["share"] for row in explanation["internals"]["granularity"]) == pytest.approx(1)
    effects = pd.read_csv(
        io.StringIO(run_command("explain", run_directory, "--pairs", tmp_path / "pairs.csv"))
    )
    np.testing.assert_allclose(
        effects.groupby("user_id", sort=False)["score"].first(), scores["score"], atol=1e-5
    )

    recommendations = run_command(
        "recommend", run_directory, "--user", "u3", "-k", "3", "--where", "kind=tea", "--json"
    )
    assert len(recommendations) == 3 and all(row["reasons"] for row in recommendations)
    run_command("runs", "--delete", run_summary["id"], "--yes")
    assert all(run["shipped"] for run in run_command("runs", "--json"))


@pytest.mark.parametrize("as_of", ["2024-01-08", "20240108", "1704672000"])
def test_as_of_equals_python(run_command, as_of):
    run, options = store_timed_shop_run(), ["--user", "u3", "--as-of", as_of, "--json"]
    expected = run.recommend("u3", 2, reasons=True, as_of="2024-01-08")
    assert run_command("recommend", run.id, "-k", 2, *options) == to_json_value(expected)
    explanation = run.explain("u3", "i5", as_of="2024-01-08")
    assert run_command("explain", run.id, "--item", "i5", *options) == explanation.to_dict()


def test_interests_and_reason_style_equal_python(run_command):
    run = store_timed_shop_run()
    interests = run.get_interests("u3")
    assert run_command("interests", run.id, "--user", "u3", "--json") == to_json_value(interests)
    label = interests["interest"].iloc[0]
    expected = run.recommend("u3", 2, remove_interests=[label], reason_style="customer")
    options = ["-k", 2, "--remove-interests", label, "--reason-style", "customer", "--json"]
    assert run_command("recommend", run.id, "--user", "u3", *options) == to_json_value(expected)


def test_policy_and_served_lists_equal_python(run_command, tmp_path):
    run = store_timed_shop_run()
    options = ["--popularity-penalty", 0.3, "--boost", "i1=1.5", "--boost", "kind=tea=-0.5"]
    options += ["--exclude", "i2", "--exclude", "kind=toy", "--max-per-value", "kind=2"]
    run_id = run_command("policy", run.id, *options, "--json")["id"]
    boost, exclude = {"i1": 1.5, "kind": {"tea": -0.5}}, {"item_id": "i2", "kind": "toy"}
    assert run_id == run.with_policy(0.3, boost, exclude, {"kind": 2}, store=False).id
    lists_path = tmp_path / "served.csv"
    run_command("recommend-all", run_id, "-k", 3, "--out", lists_path, "--workers", 1)
    metrics = run_command("audit", run.id, "--lists", lists_path, "--json")["metrics"]
    assert metrics == run.audit(lists=lists_path).metrics
    assert "served" in run_command("audit", run.id, "--lists", lists_path).lower()


def test_sweep_accepts_variants_settings_and_seeds(run_command, data_directory):
    grid = ["--variant", "full,no-broad", "--set", "dim=2,4", "--set", "epochs=1", "--workers", "1"]
    runs = run_command("sweep", data_directory, "--model", "gnna2", *grid, "--json")
    assert sorted((run["variant"], run["dim"]) for run in runs) == [
        ("full", 2),
        ("full", 4),
        ("no-broad", 2),
        ("no-broad", 4),
    ]


def test_explain_outputs_table_json_and_html(run_command, tmp_path):
    explanation = run_command("explain", "groceries/gnna2", *DEMO_PAIR, "--json")
    user_node_count, item_node_count = (
        len(explanation["internals"]["nodes"][side]) for side in ("user", "item")
    )
    assert (
        np.shape(explanation["internals"]["cosine"])
        == (user_node_count, item_node_count)
        == np.shape(explanation["internals"]["fusion"]["user"])
    )
    assert explanation["base"] + sum(
        row["effect"] for row in explanation["contributions"]
    ) == pytest.approx(explanation["output"], abs=1e-4)
    text = run_command("explain", "groceries/gnna2", *DEMO_PAIR, "--html", tmp_path / "why.html")
    assert "homeowner" in text and f"{explanation['output']:.4f}" in text
    assert whyrec.load_run("groceries/gnna2").id in (tmp_path / "why.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("data grocery", "Did you mean 'groceries'"),
        ("evaluate groceries/gnn", "Did you mean 'groceries/gnna2'"),
        ("explain groceries/gnna2 --user 1x --item 129005", "Unknown user '1x'. Did you mean"),
        ("explain groceries/gnna2 --user 1 --item bacon", "bacon)"),
        ("explain groceries/gnna2 --user 1", "Give --user and --item"),
        ("predict groceries/gnna2 nowhere.csv", "nowhere.csv"),
        ("train groceries --model gnna2 --set dim", "NAME=VALUE"),
        ("policy groceries/fm --boost 129005", "ITEM=AMOUNT"),
        ("policy groceries/fm --boost 129005=much", "boost['129005'] is 'much'"),
        ("runs --delete anything", "Nothing was deleted"),
        ("runs --import nowhere.zip", "no saved run at nowhere.zip"),
        ("datasets --delete shop --yes", "Unknown stored dataset 'shop'"),
        ("sweep groceries --model fm --seeds 1000000000", "from 1 to 10,000"),
    ],
)
def test_invalid_input_prints_one_line(arguments, message, capsys, home):
    assert main(arguments.split()) == 1
    output = capsys.readouterr()
    assert message in output.err and output.err.count("\n") == 1 and not output.out


def test_help_and_listing_import_no_torch(home):
    script = (
        "import sys, contextlib\nfrom whyrec.cli import main\n"
        "with contextlib.suppress(SystemExit): main(['--help'])\n"
        "assert 'pandas' not in sys.modules\nmain(['runs'])\nassert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
