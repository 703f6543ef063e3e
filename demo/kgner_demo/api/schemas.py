"""The request and response bodies of `POST /api/v1/tag`."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

MAX_TEXTS, MAX_FACTS, MAX_PASSAGES, MAX_EVIDENCE_LENGTH = 10_000, 10_000, 100, 2000
EvidenceText = Annotated[str, Field(max_length=MAX_EVIDENCE_LENGTH)]


class TagRequest(BaseModel):
    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        json_schema_extra={"examples": [{"texts": ["我刚看到蒲公英的消息"], "facts": [["蒲公英", "类别", "歌手"]]}]},
    )

    texts: list[str] = Field(max_length=MAX_TEXTS)
    model: str | None = Field(
        None, description="Default: general-open with labels, general-fusion with passages, or else general-kgner."
    )
    labels: list[str] | dict[str, str] | str | None = Field(
        None, description='["药物", "疾病"], or each label with its description: {"DRUG": "药物"}.'
    )
    facts: list[list[EvidenceText]] | None = Field(
        None,
        max_length=MAX_FACTS,
        description="Each is [head, relation, tail] or [word, type]. They take precedence over the graph.",
    )
    passages: list[EvidenceText] | None = Field(None, max_length=MAX_PASSAGES, description="They replace the search.")
    threshold: float | None = Field(None, ge=0, le=1, description="Only entities with a higher score are returned.")
    link: bool = Field(False, description="Link each entity to the server's term list or to Wikipedia.")
    values: bool = Field(False, description="Also tag dates, times and amounts, with normalized values.")
    explain: bool = Field(False, description="Say which fact or passage made the difference.")


class LinkSchema(BaseModel):
    id: str
    name: str = Field(description="The article's title, or the list's term.")
    url: str | None
    score: float


class EntitySchema(BaseModel):
    start: int = Field(description="In code points.")
    end: int = Field(description="Exclusive.")
    label: str
    text: str
    score: float | None = None
    link: LinkSchema | None = Field(None, description="With link: the entity's entry, or null if it has none.")
    value: str | None = Field(None, description="With values: such as 2023-08-16 or 1500 CNY.")


class TagResult(BaseModel):
    text: str
    entities: list[EntitySchema]
    explanation: list[dict[str, Any]] | None = Field(
        None, description="With explain: what the evidence did to each span."
    )
    error: str | None = Field(None, description="Why a live source failed. The text was tagged without it.")


class TagResponse(BaseModel):
    results: list[TagResult] = Field(description="One for each text, in order.")


class ErrorResponse(BaseModel):
    error: str
    field: str | None = Field(None, description="Such as texts[3].")
