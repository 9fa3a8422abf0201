"""The settings file: its keys, their defaults, and its validation."""

import difflib
import os
import re
import tomllib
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
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from linkdesc_assets.cores import cores
from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.presets import PRESETS

FILE_NAME = "linkdesc.toml"
MASK = "<mask>"
SAMPLE_MIRROR = "sample"
XLM_R = "FacebookAI/xlm-roberta-base"


def _beside_file(path: Path, info: ValidationInfo) -> Path:
    return ((info.context or Path()) / path.expanduser()).resolve()


def _folder_or_name(name: str, info: ValidationInfo) -> str:
    folder = _beside_file(Path(name), info)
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


LocalPath = Annotated[Path, AfterValidator(_beside_file)]
ModelName = Annotated[str, AfterValidator(_folder_or_name)]
Language = Annotated[str, AfterValidator(_language)]
Date = Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d$"), BeforeValidator(str)]
Share = Annotated[float, Field(ge=0, le=1)]
Precision = Annotated[Literal["auto", "bf16", "fp32"], BeforeValidator(_lower)]
Benchmark = Annotated[Literal["am2ico", "mcl-wic", "coarsewsd-20", "nif"], BeforeValidator(_lower)]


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
    model: ModelName = XLM_R
    prompts: Annotated[list[Annotated[str, AfterValidator(_prompt)]], Field(min_length=1)] = [
        "{before}{span} (or<mask>, or any other<mask>){after}"
    ]
    mentions: Annotated[int, Field(ge=1, le=10_000)] = 4
    words: NonNegativeInt = 28_000
    window: Annotated[int, Field(ge=10, le=400)] = 90
    top_k: Annotated[int, Field(ge=10, le=1000)] = 100
    precision: Precision = "auto"


class DescriptionSettings(Table):
    temperature: PositiveFloat = 1.0
    tokens: Annotated[int, Field(ge=10)] = 200
    vocabulary: Annotated[int, Field(ge=10)] = 8000


class TrainingSettings(Table):
    backbone: ModelName = XLM_R
    loss: Literal["kl"] = "kl"
    steps: PositiveInt = 1600
    batch: Annotated[int, Field(ge=8)] = 48
    rate: PositiveFloat = 1e-4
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


class EvaluationSettings(Table):
    rows: PositiveInt = 2500
    probes: list[LocalPath] = []
    benchmarks: dict[Benchmark, LocalPath] = {}


class Settings(Table):
    preset: str = "cpu"
    languages: list[Language] = ["en"]
    mirror: str = "https://dumps.wikimedia.org"
    snapshot: Date | None = None
    sitelinks_snapshot: Date | None = None
    files: dict[Language, Annotated[list[LocalPath], Field(min_length=1)]] = {}
    data_dir: LocalPath = Path("data")
    added_concepts: LocalPath = Path("added_concepts.jsonl")
    max_pages: NonNegativeInt = 0
    workers: PositiveInt = Field(default_factory=cores)
    publish: str = ""
    concepts: ConceptSettings
    datasets: DatasetSettings
    teacher: TeacherSettings
    descriptions: DescriptionSettings
    training: TrainingSettings
    experiments: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w-]*$")], TrainingSettings]
    evaluation: EvaluationSettings

    @field_validator("languages")
    @classmethod
    def _english_first(cls, languages: list[str]) -> list[str]:
        return ["en", *sorted(set(languages) - {"en"})]

    @field_validator("mirror")
    @classmethod
    def _address_or_folder(cls, mirror: str, info: ValidationInfo) -> str:
        return mirror if "://" in mirror or mirror == SAMPLE_MIRROR else str(_beside_file(Path(mirror), info))

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        if self.published not in self.experiments:
            raise ValueError(f"publish: there is no experiment {self.publish!r}")
        if unused := self.files.keys() - {*self.languages, "sitelinks"}:
            raise ValueError(f"files.{min(unused)} is neither one of the languages nor sitelinks")
        return self

    @property
    def teacher_cache(self) -> Path:
        return self.data_dir / "teacher_cache"

    @property
    def published(self) -> str:
        """The experiment to publish: the one named, or else the first."""
        return self.publish or next(iter(self.experiments))


def settings_file(path: Path | None = None) -> Path:
    return (path or Path(os.environ.get("LINKDESC_CONFIG") or FILE_NAME)).resolve()


def load_settings(path: Path | None = None) -> Settings:
    """Read `path`, or else the file that LINKDESC_CONFIG names, or else linkdesc.toml in the working folder."""
    path = settings_file(path)
    try:
        return parse_settings(tomllib.loads(path.read_text("utf-8-sig")), path.parent)
    except FileNotFoundError:
        raise LinkdescError(f"no settings file at {path}: run `linkdesc init`, or name one with --config") from None
    except (OSError, ValueError, LinkdescError) as error:
        raise LinkdescError(f"{path}: {error}") from None


def parse_settings(values: dict[str, Any], folder: Path) -> Settings:
    """The preset's settings, overridden by `values`. Each experiment starts from the [training] table."""
    preset = str(values.get("preset", "cpu")).lower()
    if preset not in PRESETS:
        raise LinkdescError(f"preset: {preset!r} is not one of {', '.join(PRESETS)}")
    tables = ("concepts", "datasets", "teacher", "descriptions", "training", "evaluation")
    values = _merge(_merge({table: {} for table in tables}, PRESETS[preset]), values | {"preset": preset})
    if isinstance(experiments := values.get("experiments") or {"default": {}}, dict):
        values["experiments"] = {name: _merge(values["training"], own) for name, own in experiments.items()}
    try:
        return Settings.model_validate(values, context=folder)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"] if part != "[key]")
        message = first["msg"].removeprefix("Value error, ")
        raise LinkdescError(f"{key}: {message}" if key else message) from None


def _merge(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: _merge(base.get(key), value) for key, value in over.items()}
