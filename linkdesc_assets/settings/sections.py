"""The tables of the settings file: their keys, defaults and validation."""

import difflib
import re
from collections.abc import Collection
from datetime import time
from pathlib import Path
from string import Formatter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    model_validator,
)

from linkdesc_assets.settings.benchmarks import BENCHMARKS
from linkdesc_assets.settings.components import LOSSES, TARGETS, XLM_R
from linkdesc_assets.text.spans import MASK


def beside_file(path: Path, info: ValidationInfo) -> Path:
    """Return an absolute path. A relative one starts at the settings file's folder."""
    return ((info.context or Path()) / path.expanduser()).resolve()


def _folder_or_name(name: str, info: ValidationInfo) -> str:
    folder = beside_file(Path(name), info)
    return str(folder) if folder.is_dir() or name.startswith((".", "/", "~")) else name


def _language(code: str) -> str:
    if not re.fullmatch(r"[a-z]{2,12}(-[a-z]+)*", code := code.strip().lower().replace("_", "-")):
        raise ValueError(f"{code!r} is not a Wikipedia language code, such as es or zh-yue")
    return code


def _prompt(prompt: str) -> str:
    fields = {field for _, field, _, _ in Formatter().parse(prompt) if field is not None}
    if unknown := fields - {"text", "span", "before", "after"}:
        raise ValueError(f"{{{min(unknown)}}} is not one of {{text}}, {{span}}, {{before}} and {{after}}")
    if MASK not in prompt or not fields:
        raise ValueError(f"a prompt needs a {MASK}, and a field such as {{span}}")
    return prompt


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _one_of(names: Collection[str]) -> AfterValidator:
    """Return a validator that accepts the names that a registry holds when the settings are read."""

    def check(name: str) -> str:
        if name not in names:
            *first, last = map(repr, names)
            raise ValueError(f"Input should be {', '.join(first)} or {last}")
        return name

    return AfterValidator(check)


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,38}", name):  # no key fits, and the message does not repeat one
        raise ValueError("give the name of an environment variable, in capitals, and not the key itself")
    return name


def _contact(contact: str) -> str:
    if not re.fullmatch(r"[ -~]*", contact := contact.strip()):
        raise ValueError("give an email address or a web page, on one line and in ASCII")
    return contact


def _time_of_day(value: Any) -> time:
    if not (match := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", str(value))):
        raise ValueError(f'{value} is not a time of day such as "02:30"')
    return time(int(match[1]), int(match[2]))


LOWER = BeforeValidator(_lower)
TimeOfDay = Annotated[time, BeforeValidator(_time_of_day)]
LocalPath = Annotated[Path, AfterValidator(beside_file)]
Paths = Annotated[
    list[LocalPath], Field(min_length=1), BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
ModelName = Annotated[str, AfterValidator(_folder_or_name)]
Language = Annotated[str, AfterValidator(_language)]
Contact = Annotated[str, AfterValidator(_contact)]
Date = Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d$"), BeforeValidator(str)]
Share = Annotated[float, Field(ge=0, le=1)]
Precision = Annotated[Literal["auto", "bf16", "fp32"], LOWER]
Benchmark = Annotated[str, _one_of(BENCHMARKS), LOWER]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, validate_default=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if isinstance(values, dict) and (unknown := values.keys() - cls.model_fields):
            close = difflib.get_close_matches(min(unknown).lower(), cls.model_fields, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(cls.model_fields)}"
            raise ValueError(f"unknown key {min(unknown)!r}; {hint}")
        return values


class ConceptSettings(Table):
    count: Annotated[int, Field(ge=2)] = 5000
    min_mentions: PositiveInt = 3


class DatasetSettings(Table):
    holdout: Annotated[float, Field(gt=0, lt=0.5)] = 0.05
    min_links: PositiveInt = 1
    max_links: PositiveInt = 10
    max_characters: Annotated[int, Field(ge=40, le=1000)] = 250

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_links > self.max_links:
            raise ValueError("min_links is above max_links")
        return self


class TeacherSettings(Table):
    model: ModelName = "google-bert/bert-base-uncased"
    prompts: Annotated[list[Annotated[str, AfterValidator(_prompt)]], Field(min_length=1)] = [
        "{before}{span} (or<mask>, or any other<mask>){after}"
    ]
    mentions: Annotated[int, Field(ge=1, le=10_000)] = 3
    names: NonNegativeInt = 6000
    words: NonNegativeInt = 28_000
    window: Annotated[int, Field(ge=10, le=400)] = 90
    top_k: Annotated[int, Field(ge=10, le=1000)] = 100
    shard: Annotated[int, Field(ge=16, le=1_000_000)] = 2048
    precision: Annotated[Literal["auto", "bf16", "int8", "fp32"], LOWER] = "auto"


class DescriptionSettings(Table):
    temperature: PositiveFloat = 1.0
    tokens: Annotated[int, Field(ge=10)] = 200
    vocabulary: Annotated[int, Field(ge=10)] = 8000
    lemmas: Annotated[int, Field(ge=1000)] = 16_000


class TrainingSettings(Table):
    targets: Annotated[str, _one_of(TARGETS), LOWER] = "senses"
    backbone: ModelName = XLM_R
    depth: Annotated[float, Field(gt=0, le=1)] = 1
    loss: Annotated[str, _one_of(LOSSES), LOWER] = "kl"
    pooling: Annotated[Literal["mean", "first", "tokens"], LOWER] = "mean"
    temperature: PositiveFloat | None = None
    alpha: Annotated[float, Field(ge=0, lt=1)] = 0
    steps: PositiveInt = 1600
    batch: Annotated[int, Field(ge=8)] = 48
    rate: PositiveFloat | None = None
    frozen: Share = 0.5
    contrastive: NonNegativeFloat = 1.0
    swap: Share = 0.15
    homonyms: Share = 0.2
    others: Share = 0.25
    words: Annotated[float, Field(ge=0, le=0.9)] = 0.2
    seed: NonNegativeInt = 0
    precision: Precision = "auto"
    validations: PositiveInt = 8
    vector_mentions: PositiveInt = 6
    calibration_rows: PositiveInt = 8000
    drop_common: NonNegativeInt = 0
    drop_mass: Annotated[float, Field(ge=0, lt=1)] = 0

    @model_validator(mode="after")
    def _loss_takes_temperature(self) -> Self:
        if self.temperature not in (None, 1) and not LOSSES[self.loss].takes_temperature:
            softened = " or ".join(name for name, loss in LOSSES.items() if loss.takes_temperature)
            raise ValueError(f"temperature applies to the loss {softened}, and not to {self.loss}")
        return self


class EvaluationSettings(Table):
    rows: PositiveInt = 1500
    tolerance: Share = 0.02
    probes: list[LocalPath] = []
    benchmarks: dict[Benchmark, LocalPath] = {}


class PmiSettings(Table):
    tokens: Annotated[int, Field(ge=10, le=1000)] = 50
    min_count: PositiveInt = 5


class PairSettings(Table):
    files: dict[Language, Paths] = {}
    sentences: PositiveInt = 6000


class QaSettings(Table):
    train: Paths | None = None
    valid: Paths | None = None
    test: Paths | None = None
    holdout: Annotated[float, Field(gt=0, lt=0.5)] = 0.05
    max_questions: NonNegativeInt = 6000
    backbone: ModelName = "deepset/tinyroberta-squad2"
    short_classifier: bool = True
    tokens: Annotated[int, Field(ge=64)] = 256
    negatives: PositiveFloat = 1
    epochs: PositiveInt = 2
    batch: Annotated[int, Field(ge=4)] = 24
    rate: PositiveFloat = 5e-5
    frozen: Share = 0.5
    models: Annotated[int, Field(ge=1, le=16)] = 1
    shortlist: NonNegativeInt = 3
    seed: NonNegativeInt = 0
    precision: Precision = "auto"


class ExecutionSettings(Table):
    executor: Annotated[Literal["multiprocess", "celery"], LOWER] = "multiprocess"
    device: Annotated[Literal["auto", "cpu", "cuda"], LOWER] = "auto"
    gpus: Annotated[int, Field(ge=1, le=64)] = 1
    machines: Annotated[int, Field(ge=1, le=15)] = 1
    nightly: TimeOfDay | None = None


class ProfileSettings(Table):
    project: str = "linkdesc"
    entity: str | None = None
    key_variable: Annotated[str, AfterValidator(_variable)] = "WANDB_API_KEY"
    offline: bool = False


class WandbSettings(Table):
    profile: str = ""
    profiles: dict[str, ProfileSettings] = {}

    @model_validator(mode="after")
    def _profile_exists(self) -> Self:
        if self.profile and self.profile not in self.profiles:
            raise ValueError(f"there is no [wandb.profiles.{self.profile}]")
        return self
