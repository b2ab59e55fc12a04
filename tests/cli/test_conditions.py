"""`whyrec audit --fail-if`."""

import json

import pytest

from whyrec.cli import main
from whyrec.cli.conditions import parse_condition
from whyrec.errors import WhyRecError

METRICS = {"coverage": 0.2, "ndcg@10": 0.3, "popularity_ndcg@10": 0.4, "undefined": float("nan")}


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("coverage<0.2", False),
        ("coverage<=.2", True),
        (" Coverage > 19.5% ", True),
        ("coverage>=21%", False),
        ("coverage>1e-1", True),
        ("NDCG@10<popularity_ndcg@10", True),
    ],
)
def test_condition_compares_metrics(text, holds):
    assert (parse_condition(text).describe_failure(METRICS) is not None) == holds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("coverage", "takes a metric"),
        ("coverage=0.2", "takes a metric"),
        ("coverage<0,2", "takes a metric"),
        ("coverage<0.2 or ndcg@10<1", "takes a metric"),
        ("coverage<nan", "Unknown --fail-if metric 'nan'"),
        ("coverge<0.2", "This audit has coverage, ndcg@10"),
        ("undefined<0.2", "no value for it"),
    ],
)
def test_condition_that_cannot_be_checked_is_an_error(text, message):
    with pytest.raises(WhyRecError, match=message):
        parse_condition(text).describe_failure(METRICS)


def test_audit_exits_with_own_status_and_prints_failures(capsys, home, demo):
    coverage = demo("fm").audit().metrics["coverage"]
    failing, passing = f"coverage<{coverage + 0.01}", f"coverage<{coverage - 0.01}"
    command = ["audit", "groceries/fm", "--json", "--fail-if", passing]
    assert main(command) == 0
    assert "Passed" in capsys.readouterr().err
    assert main([*command, "--fail-if", failing]) == 3
    output = capsys.readouterr()
    assert output.err.endswith(f"FAILED {failing}: coverage is {coverage:.6g}\n")
    assert passing not in output.err and json.loads(output.out)["metrics"]["coverage"] == coverage
    assert main([*command, "--fail-if", "coverge<0.2"]) == 1
