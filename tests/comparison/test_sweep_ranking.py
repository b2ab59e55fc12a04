import pytest

import whyrec
from whyrec.cli import main


@pytest.mark.parametrize(("task", "best_first"), [("ranking", -1), ("rating", 1)])
def test_a_sweep_is_ranked_by_its_mean_validation_metric(shop, home, task, best_first):
    settings = {"dim": [1, 8], "epochs": [1], "refit": [False]}
    table = whyrec.sweep(shop, "mf", seeds=2, task=task, settings=settings, workers=1)
    metric = table.attrs["ranked_by"]
    runs = [whyrec.load_run(key).metadata for key in table["id"]]
    assert list(table[f"validation_{metric}"]) == [r.validation[metric] for r in runs]
    assert list(table[metric]) == [r.metrics[metric] for r in runs]
    sums = [
        first.validation[metric] + second.validation[metric]
        for first, second in (runs[:2], runs[2:])
    ]
    assert best_first * sums[0] < best_first * sums[1]
    assert list(table["rank"]) == [1, 1, 2, 2] and table["dim"][0] == table["dim"][1]


def test_the_command_prints_no_test_metric(shop, home, capsys):
    metadata = whyrec.train(shop, "popularity").metadata
    main(["sweep", "shop", "--model", "popularity", "--workers", "1"])
    output = capsys.readouterr()
    assert f"{metadata.validation['auc']:.4f}" in output.out and "validation rows" in output.err
    assert f"{metadata.metrics['auc']:.4f}" not in output.out
