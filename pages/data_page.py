"""Data and training: can I use my own?"""

from whyrec.ui import factors, manager, query_state, resources, sources, text, training


def render_training_tab() -> None:
    training.render_jobs()
    training.render_training_form()


text.render_text("Data and training", "title")
if not resources.get_access().may_change:
    text.render_info(
        "This app is view-only. To upload data or train, run WhyRec on your own computer."
    )
    manager.render_run_table(resources.list_entries())
else:
    query_state.render_open_tab(
        {
            "data": ("1 · Choose data", sources.render_data_source),
            "train": ("2 · Train", render_training_tab),
            "factors": ("Or bring a model", factors.render_form),
            "runs": ("Your runs", manager.render_run_manager),
        }
    )
