import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import whyrec
from tests import samples
from whyrec.data.dataset_names import is_safe_name, slugify


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("Café Nord, 2024", "cafe-nord-2024"),
        ("../My_Shop", "my-shop"),
        ("Мой магазин", "мой-магазин"),
        ("商店　Ａ", "商店-a"),
        ("किताब", "किताब"),
        ("❤️", "my-data"),
    ],
)
def test_a_name_keeps_its_script(title, name):
    assert slugify(title) == name


@settings(max_examples=300)
@given(st.text(max_size=80))
def test_any_title_gives_a_safe_name(title):
    assert is_safe_name(
        slugify(title) + "-sample-popularity-no-item-attributes-s2147483647-01234567"
    )


@pytest.mark.parametrize("name", ["", "..", "a/b", "a\\b", "-a", "A", "a\x1b", "a" * 201])
def test_unsafe_path_components_are_detected(name):
    assert not is_safe_name(name)


@pytest.mark.parametrize("title", ["Groceries", "ML 1M", "ml-latest-small"])
def test_own_data_never_takes_a_known_name(title):
    assert samples.make_shop(title).name == slugify(title) + "-own"


def test_runs_on_names_in_other_scripts_stay_apart(home, tmp_path):
    names = ["магазин", "商店"]
    ids = [whyrec.train(samples.make_shop(n, seed=len(n)), "popularity").id for n in names]
    assert [whyrec.load_run(f"{name}/popularity").id for name in names] == ids
    assert whyrec.load_run(whyrec.load_run(ids[1]).save(tmp_path / "r.zip")).data.name == "商店"
