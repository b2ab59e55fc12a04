import json
import os
import stat
from dataclasses import replace

import pandas as pd
import pytest

import whyrec
from tests import samples
from whyrec.cli import main
from whyrec.errors import WhyRecError
from whyrec.server import access
from whyrec.store import run_index, runs, snapshots
from whyrec.store.served import filter_served_runs

NEW_ITEM = pd.DataFrame({"item_id": ["secret"], "name": ["Not yet announced"]})


def train_popularity(data):
    return whyrec.train(data, "popularity")


def get_served_ids(*names):
    return {
        entry.metadata.id
        for entry in filter_served_runs(frozenset(names), run_index.scan_runs()[0])
    }


def get_version(run):
    return snapshots.format_version_name(run.data.name, run.data.fingerprint)


def test_the_default_name_is_never_shared(home, caplog):
    unnamed = [whyrec.from_frames(*samples.make_shop_frames(seed=seed)) for seed in (0, 1, 2, 1, 0)]
    names = [train_popularity(data).data.name for data in unnamed]
    assert names == ["my-data", "my-data-2", "my-data-3", "my-data-2", "my-data"]
    assert "this is called my-data-2" in caplog.text and len(get_served_ids("my-data")) == 1


def test_a_chosen_name_gets_versions_and_only_the_selected_one_is_served(home, caplog):
    first = train_popularity(samples.make_shop())
    updated = first.with_sheet("item", NEW_ITEM)
    family = {first.id, updated.id, train_popularity(updated.data).id}
    assert get_served_ids("shop") == family and not caplog.text

    second = train_popularity(samples.make_shop(seed=1))
    assert get_version(second) in caplog.text and whyrec.load_run("shop/popularity").id == second.id
    assert get_served_ids("shop") == family, (
        "a running server keeps to the version that it began with"
    )
    with pytest.raises(
        WhyRecError, match=f"{get_version(second)} .*rows., {get_version(first)} .*@all"
    ):
        get_served_ids("shop", "groceries")
    assert get_served_ids(get_version(first)) == family and get_served_ids(get_version(second)) == {
        second.id
    }
    assert get_served_ids("shop@all") == family | {second.id}


def test_nothing_but_the_demo_is_served_as_the_demo(home, shop, demo):
    # Format 1 let an upload take this name, and an export may still carry it.
    train_popularity(replace(shop, description=replace(shop.description, name="groceries")))
    demo("popularity").with_sheet("item", NEW_ITEM)
    entries = run_index.scan_runs()[0]
    assert sum(not entry.is_shipped for entry in entries) == 2
    assert get_served_ids("groceries") == {
        entry.metadata.id
        for entry in entries
        if entry.is_shipped and entry.metadata.dataset == "groceries"
    }


def test_serving_an_unknown_name_lists_the_known_ones(home, shop):
    train_popularity(shop)
    with pytest.raises(
        WhyRecError, match=r"'shpo'\. These have runs: groceries, sandbox, .*, shop\."
    ):
        get_served_ids("shpo")


@pytest.mark.parametrize(
    ("address", "headers", "may_change"),
    [
        ("127.0.0.1", ["Host"], True),
        ("::1", [], True),
        ("127.0.0.1", ["X-Forwarded-For"], False),
        ("localhost", ["forwarded"], False),
        ("0.0.0.0", [], False),
        ("unix:///run/whyrec", [], False),
        (None, [], False),
    ],
)
def test_only_a_direct_local_visitor_may_change(address, headers, may_change):
    assert access.resolve_access(address, headers)[:2] == (may_change, may_change)


@pytest.mark.skipif(os.name == "nt", reason="a user's data directory is private on Windows")
def test_only_the_owner_can_read_the_store(home, shop):
    def get_modes(*directories):
        return {stat.S_IMODE(directory.stat().st_mode) for directory in directories}

    train_popularity(shop)
    assert get_modes(home, *home.iterdir()) == {0o700}
    for directory in (home, *home.iterdir()):
        directory.chmod(0o755)
    (home / "website").mkdir()
    whyrec.list_runs()
    assert get_modes(home / "runs", home / "datasets") == {0o700} and get_modes(home) == {0o755}


def test_deleting_says_what_stays_and_can_leave_nothing(home, shop, trained, capsys):
    run = train_popularity(shop)
    runs.import_run(trained("fm").metadata, trained("fm").model)
    assert "stays with 1 other run" in whyrec.delete_run("shop/fm")
    assert main(["runs", "--delete", run.id, "--yes"]) == 0
    assert f"until you delete the dataset {get_version(run)}" in capsys.readouterr().err
    train_popularity(samples.make_shop(seed=1))
    assert main(["datasets", "--json"]) == 0
    assert [row["runs"] for row in json.loads(capsys.readouterr().out)] == [1, 0]
    assert main(["datasets", "--delete", "shop", "--yes"]) == 1
    assert len(whyrec.list_datasets()) == 2
    assert main(["datasets", "--delete", "shop", "--with-runs", "--yes"]) == 0
    assert not [path for path in home.rglob("*") if path.is_file()]


def test_ids_and_names_stay_text_in_every_command(home, tmp_path, capsys):
    log, users, items = samples.make_shop_frames()
    unsafe_ids = {"u1": "=1+1", "i1": "\x1b[2J\x9b1m\u202ex"}
    log, users, items = (table.replace(unsafe_ids) for table in (log, users, items))
    items["kind"] += "\x1b]0;title\x07"
    run = whyrec.train(whyrec.from_frames(log, users, items), "fm", config=samples.QUICK_CONFIG)
    user, item, pairs = *unsafe_ids.values(), tmp_path / "pairs.csv"
    pd.DataFrame({"user_id": [user], "item_id": [item]}).to_csv(pairs, index=False)
    explain = ["explain", run.id, f"--user={user}", "--item", item]
    outputs = []
    for arguments in (
        ["predict", run.id, str(pairs)],
        ["explain", run.id, "--pairs", str(pairs)],
        [*explain, "--json"],
        explain,
        ["recommend", run.id, f"--user={user}", "-k", "3", "--include-seen"],
        ["data", "my-data"],
        ["predict", run.id, f"{item}.csv"],
    ):
        main(arguments)
        outputs.append("".join(capsys.readouterr()))
        assert "u001b" in outputs[-1] and outputs[-1].replace("\n", "").isprintable()
    assert all(output.splitlines()[1].startswith("'=1+1,") for output in outputs[:2])
    assert json.dumps(item) in json.dumps(json.JSONDecoder().raw_decode(outputs[2])[0])
