"""The bodies of the HTTP API. Request fields have the names of the Python methods' arguments."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

EDIT_FIELDS = ("remove", "add", "remove_history", "add_history", "remove_interests")
MAX_TEXT_LENGTH = 1_000
MAX_IDS = 10_000
MAX_K, MAX_K_WITH_REASONS = 1_000, 100
MAX_HISTORY_EDITS, MAX_ATTRIBUTE_EDITS = 200, 50
MAX_SAMPLES = 4_096

Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]
Ids = Annotated[list[Text], Field(min_length=1, max_length=MAX_IDS)]
HistoryIds = Annotated[list[Text], Field(max_length=MAX_HISTORY_EDITS)]
HistoryRatings = Annotated[dict[Text, float | None], Field(max_length=MAX_HISTORY_EDITS)]
Players = Annotated[
    list[tuple[Literal["user", "item"], Text, Text]], Field(max_length=MAX_ATTRIBUTE_EDITS)
]
FilterValues = Annotated[list[Text], Field(max_length=MAX_IDS)]


class RunRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

    run: Text = Field(examples=["groceries/gnna2"])
    """A served run's id or label, or DATASET/MODEL[/VARIANT]."""

    def get_arguments(self) -> dict[str, Any]:
        """Return the method's arguments, leaving out those at their defaults."""
        return self.model_dump(exclude={"run"}, exclude_defaults=True)


class PredictRequest(RunRequest):
    user_ids: Ids | Text = Field(examples=[["7"]])
    """A user per pair, or one for all pairs."""
    item_ids: Ids | Text = Field(examples=[["129005"]])
    """An item per pair, or one for all pairs."""

    @field_validator("item_ids")
    @classmethod
    def validate_length(cls, item_ids: list[str] | str, info: ValidationInfo) -> list[str] | str:
        lengths = [
            len(ids) if isinstance(ids, list) else 1
            for ids in (info.data.get("user_ids"), item_ids)
        ]
        if lengths[0] != lengths[1] and 1 not in lengths:
            raise ValueError(
                f"user_ids has {lengths[0]} entries and item_ids has {lengths[1]}; "
                "the lengths must match, or one must be 1"
            )
        return item_ids


class UserRequest(RunRequest):
    user: Text | None = Field(examples=["7"])
    """The user's id. Null or absent for a user who is made up of `add` and `add_history`."""
    remove: Players = []
    """Attribute values to treat as unknown, each as [side, field, value]."""
    add: Players = []
    """Attribute values to add, each as [side, field, value]."""
    remove_history: HistoryIds = []
    """Ids of past items to forget."""
    add_history: HistoryIds | HistoryRatings | None = None
    """Ids of items that the user likes, or an object from ids to ratings."""
    remove_interests: Annotated[list[Text], Field(max_length=MAX_ATTRIBUTE_EDITS)] = []
    """Labels of interests whose interactions are forgotten."""
    as_of: float | Text | None = None
    """Read only the interactions before this ISO 8601 date or time, or these seconds since 1970."""

    @model_validator(mode="before")
    @classmethod
    def default_to_made_up_user(cls, body: Any) -> Any:
        has_additions = isinstance(body, dict) and (body.get("add") or body.get("add_history"))
        return {"user": None} | body if has_additions else body


class RecommendRequest(UserRequest):
    include_seen: bool = False
    """Also list the items that the user already has."""
    where: (
        Annotated[dict[Text, Text | FilterValues], Field(max_length=MAX_ATTRIBUTE_EDITS)] | None
    ) = None
    """Keep only the items with these attribute values."""
    candidates: Ids | None = None
    """Rank only these item ids."""
    order: Literal["score", "personal"] | None = None
    """`personal` discounts what is popular with everyone; it is the default without a user."""
    reasons: bool = False
    """Add each item's reasons in words. A list from `add_history` alone always has them."""
    reason_style: Literal["analyst", "customer"] | None = None
    """`customer` gives a short line that is fit to show to the user. It implies `reasons`."""
    k: int = Field(10, ge=1, le=MAX_K)
    """The number of items; at most 100 with reasons."""

    @field_validator("k")
    @classmethod
    def validate_k(cls, k: int, info: ValidationInfo) -> int:
        has_reasons = info.data.get("reasons") or info.data.get("reason_style")
        is_made_up = info.data.get("user", "") is None
        if (has_reasons or is_made_up) and k > MAX_K_WITH_REASONS:
            raise ValueError(f"k is {k}; the limit with reasons or no user is {MAX_K_WITH_REASONS}")
        return k


class ExplainRequest(UserRequest):
    item: Text | None = Field(examples=["129005"])
    """The item's id, or null for an item that is made up of `add`."""
    exact: bool | None = None
    """Whether to score every subset of the players. By default, that depends on their number."""
    samples: int | None = Field(None, ge=1, le=MAX_SAMPLES)
    """A fixed number of sampled permutations for each step."""

    @field_validator("item")
    @classmethod
    def require_one_id(cls, item: str | None, info: ValidationInfo) -> str | None:
        if item is None and info.data.get("user", "") is None:
            raise ValueError("user and item cannot both be null")
        return item

    @field_validator("exact", "samples")
    @classmethod
    def refuse_with_edits(cls, value: int | None, info: ValidationInfo) -> int | None:
        has_edits = any(info.data.get(field) for field in EDIT_FIELDS)
        is_made_up = None in (info.data.get("user", ""), info.data.get("item", ""))
        if value is not None and (has_edits or is_made_up):
            raise ValueError(f"{info.field_name} cannot be combined with edits or a null id")
        return value


class OpenModel(BaseModel):
    """An answer that may have further fields."""

    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)


class RunSummary(OpenModel):
    id: str
    name: str
    """The label; empty if there is none."""
    dataset: str
    model: str
    variant: str
    seed: int
    task: str
    metrics: dict[str, float | None]
    created: str


class PredictResponse(OpenModel):
    run: str
    scores: list[float]


class RecommendedItem(OpenModel):
    item_id: str
    name: str
    score: float
    seen: bool
    reasons: str | None = None


class RecommendResponse(OpenModel):
    run: str
    items: list[RecommendedItem]
    notes: list[str]
    """Caveats about the run."""


class ExplainResponse(OpenModel):
    """`Explanation.to_dict()`, with a link."""

    run: str
    user: str | None
    item: str | None
    score: float
    output: float
    base: float
    for_everyone: float
    rank: int | None
    headline: str
    summary: str
    notes: list[str]
    reasons: list[dict[str, Any]]
    contributions: list[dict[str, Any]]
    link: str
    """The URL of this explanation in the app."""


class FieldProblem(BaseModel):
    loc: list[str | int]
    msg: str
    type: str


class ErrorResponse(BaseModel):
    detail: list[FieldProblem] | str
