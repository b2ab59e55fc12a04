"""Every claim of a summary or a list's line, checked against its bars and the data."""

import re

import pytest

import whyrec
from tests import samples
from whyrec.explain.list_entries import explain_items
from whyrec.views.explanation.list_reasons import write_list_reason
from whyrec.views.explanation.view import ExplanationView
from whyrec.views.mode import ViewMode


def assert_summary_is_true(explainer, mode):
    """Check the summary against the chart of `mode`, and return whether it says "mostly"."""
    view, reasons = ExplanationView(explainer, mode), explainer.reasons
    summary, named = view.summary, reasons[reasons["in_summary"]]
    bars = set(view.build_chart(view.reasons_chart_name).table["label"])
    assert len(view.headline.split()) <= 35
    if not view.scale.is_rating:
        assert view.headline.startswith(f"#{explainer.list_rank} in their top 10")
    positions = {}
    for row in named.itertuples():
        if row.kind in ("interest", "activity"):
            pattern = rf"{re.escape(row.label)}’? \({row.record_count:,.0f} "
            assert re.search(pattern, summary, re.IGNORECASE)
            assert any(re.match(pattern, bar) for bar in bars)
        else:
            assert row.label in bars
        keyword = row.label.split(": ", 1)[-1].removeprefix("Their ")
        positions[row.Index] = summary.casefold().index(keyword.casefold())
    # Every quoted title is a named record or a named interest's example.
    item_ids = [*named["item_id"].dropna(), *named["example_item_id"].dropna()]
    titles = set(explainer.context.data.items.loc[item_ids, "name"])
    for quoted in set(re.findall("“(.*?)”", summary)) - titles:
        assert quoted.endswith("…") and any(title.startswith(quoted[:-1]) for title in titles)
    user_reasons, step = reasons.query("side == 'user'"), explainer.output - explainer.for_everyone
    if user_reasons["in_summary"].any():
        largest = user_reasons["effect"].abs().idxmax()
        assert positions[largest] == min(positions[i] for i in named.query("side == 'user'").index)
    if "mostly" in summary:
        end = len(view.headline)
        start = summary.index("mostly")
        causes = [i for i in user_reasons.index if start < positions.get(i, -1) < end]
        assert reasons.loc[causes, "effect"].sum() / step > 0.5
    return "mostly" in summary


def assert_top_entries_are_true(run):
    """Check 300 entries of top-10 lists."""
    mostly_count = 0
    for number, user in enumerate(run.data.users.index[:30]):
        mode = list(ViewMode)[number % 2]
        for explainer in explain_items(run.context, user, run.recommend(user)["item_id"]):
            mostly_count += assert_summary_is_true(explainer, mode)
            line = write_list_reason(explainer, "customer")
            assert len(line.split()) <= 20 and " their " not in line
            # A title or the phrase "other users" may contain a value, such as the job "other".
            line = re.sub("“.*?”|other users", "", line)
            assert not any(value in line for value in run.data.users.loc[user].dropna())
    assert mostly_count >= 30


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_the_demos_summaries_are_true(demo, model):
    assert_top_entries_are_true(demo(model))


@pytest.mark.parametrize(("model", "epochs"), [("gnna2", 2), ("lnnsr", 8)])
def test_the_summaries_of_movielens_are_true(public_data, model, epochs, fewer_rows, monkeypatch):
    data, config = whyrec.load_dataset(public_data / "ml-100k.zip"), {"epochs": epochs, "dim": 16}
    run = whyrec.train(data, model, task="ranking", config=config, store=False)
    # This short training is not evaluated on enough rows to beat popularity significantly.
    monkeypatch.setattr(type(run.context), "is_weak_model", False)
    assert_top_entries_are_true(run)


def test_an_example_raises_the_score_and_cooccurs_with_the_item(demo):
    run, checked_count = demo("lnnsr"), 0
    users_by_item = run.data.interactions.groupby("item_id")["user_id"].agg(set)
    interests = run.get_interests().set_index("item_id")["interest"]
    for explainer in explain_items(run.context, "18", run.recommend("18", 4)["item_id"]):
        for row in explainer.reasons.dropna(subset="example_item_id").itertuples():
            example, checked_count = row.example_item_id, checked_count + 1
            assert interests[example] == row.label
            assert (
                run.what_if("18", explainer.item, remove_history=[example]).output
                < explainer.output
            )
            first, second = users_by_item[example], users_by_item[explainer.item]
            assert len(first & second) > len(first) * len(second) / len(run.data.users)
    assert checked_count


def test_a_run_that_does_not_beat_popularity_asserts_no_personal_reason(demo, monkeypatch):
    context = demo("lnnsr").context
    run = whyrec.Run(context.metadata, context.model)
    monkeypatch.setattr(type(context), "is_weak_model", True)
    for style in ("analyst", "customer"):
        table = run.recommend("18", reasons=True, reason_style=style)
        assert not table["reasons"].str.contains("because", case=False).any()
    explanation = run.explain("18", table["item_id"][0])
    assert not explanation.reasons.query("side == 'user'")["in_summary"].any()
    assert (
        "because" not in explanation.summary and "no better than popularity" in explanation.headline
    )


def test_a_customer_line_never_names_the_users_attribute():
    def score_by_age(users, items):
        return (users["age"] == "old") * (items["kind"] == "tea") * 1.0

    log, users, items = samples.make_shop_frames()
    run, user = (
        whyrec.wrap(score_by_age, log, users, items),
        users.query("age == 'old'")["user_id"].iloc[1],
    )
    assert (
        "because of their age (old)" in run.recommend(user, 1, reasons=True)["reasons"][0].lower()
    )
    assert "old" not in run.recommend(user, 1, reasons=True, reason_style="customer")["reasons"][0]


def test_long_titles_stay_within_the_word_limits():
    log, users, items = samples.make_shop_frames()
    items["name"] += " and a subtitle" * 15
    prequel = log.query("user_id == 'u3'")["item_id"].iloc[0]
    run = whyrec.wrap(
        lambda users, _: [float(prequel in h) for h in users["history"]],
        log,
        users,
        items,
        history=True,
    )
    entry = run.recommend("u3", 1, reasons=True, reason_style="customer").iloc[0]
    headline = run.explain("u3", entry["item_id"]).headline
    assert len(entry["reasons"].split()) <= 20 and len(headline.split()) <= 35
    assert f"“Thing {prequel[1:]} " in headline and "tied with" in headline


def test_a_visitor_is_addressed_as_you(demo):
    run = demo("gnna2")
    picks = run.data.items.query("department == 'nutrition'").index[:3]
    table = run.recommend(None, 3, add_history=picks)
    explainer = run.what_if(None, table["item_id"][0], add_history=picks).explainer
    text = " ".join([*table["reasons"], ExplanationView(explainer, is_visitor=True).summary])
    assert "you" in text and not re.search(r"\b(they|their|you bought)\b", text)


def test_a_rating_run_leads_with_the_rating_and_keeps_its_verdict(trained):
    view = trained("lnnsr", task="rating").explain("u3", "i5").get_view()
    assert view.headline.startswith(f"Predicted {view.explainer.score:.2f}")
    assert (
        view.verdict_text.startswith(("Yes: 4", "No: below 4")) and view.default_goal == "verdict"
    )
