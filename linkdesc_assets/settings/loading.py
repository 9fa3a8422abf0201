"""The settings file: finding it, merging it with its preset, and its top-level keys."""

import os
import tomllib
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.runtime.cores import cores
from linkdesc_assets.settings.components import TARGETS, TargetEntry
from linkdesc_assets.settings.presets import PRESETS
from linkdesc_assets.settings.sections import (
    ConceptSettings,
    Contact,
    DatasetSettings,
    Date,
    DescriptionSettings,
    EvaluationSettings,
    ExecutionSettings,
    Language,
    LocalPath,
    PairSettings,
    Paths,
    PmiSettings,
    QaSettings,
    Table,
    TeacherSettings,
    TrainingSettings,
    WandbSettings,
    beside_file,
)
from linkdesc_assets.text.languages import wiki_code

FILE_NAME = "linkdesc.toml"
SAMPLE_MIRROR = "sample"


class Settings(Table):
    preset: str = "cpu"
    languages: list[Language] = ["en"]
    mirror: str = "https://dumps.wikimedia.org"
    contact: Contact = ""
    snapshot: Date | None = None
    sitelinks_snapshot: Date | None = None
    files: dict[Language, Paths] = {}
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
    pmi: PmiSettings
    pairs: PairSettings
    qa: QaSettings | None = None
    execution: ExecutionSettings
    wandb: WandbSettings

    @field_validator("languages")
    @classmethod
    def _english_first(cls, languages: list[str]) -> list[str]:
        ordered = ["en", *sorted(set(languages) - {"en"})]
        codes = dict[str, str]()
        for language in ordered:
            if (other := codes.setdefault(wiki_code(language), language)) != language:
                raise ValueError(f"{other} and {language} are the same Wikipedia: keep one")
        return ordered

    @field_validator("mirror")
    @classmethod
    def _address_or_folder(cls, mirror: str, info: ValidationInfo) -> str:
        return mirror if "://" in mirror or mirror == SAMPLE_MIRROR else str(beside_file(Path(mirror), info))

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        if self.published not in self.experiments:
            raise ValueError(f"publish: there is no experiment {self.publish!r}")
        if unused := self.files.keys() - {*self.languages, "sitelinks"}:
            raise ValueError(f"files.{min(unused)} is neither one of the languages nor sitelinks")
        for experiment in self.experiments.values():
            for key, wanted in TARGETS[experiment.targets].requires.items():
                if not attrgetter(key)(self):
                    raise ValueError(f'targets = "{experiment.targets}" needs {wanted}')
        if self.qa and not self.qa.train and self.preset != "sample":
            raise ValueError("qa.train: name the files of questions to learn from")
        if "en" in self.pairs.files:
            raise ValueError("pairs.files.en: name each file by its other language")
        return self

    def learning_from(self, asset: str) -> list[TrainingSettings]:
        """Return the experiments whose concepts' descriptions are in this asset."""
        return [experiment for experiment in self.experiments.values() if TARGETS[experiment.targets].asset == asset]

    @property
    def partitions(self) -> list[str]:
        """Return the languages, and then those that have sentence pairs only."""
        return [*self.languages, *sorted(self.pairs.files.keys() - set(self.languages))]

    @property
    def teacher_cache(self) -> Path:
        """Return the folder of the teacher's answers."""
        return self.data_dir / "teacher_cache"

    @property
    def checksums(self) -> Path:
        """Return the folder that remembers the hashes of the user's files."""
        return self.data_dir / "checksums"

    @property
    def published(self) -> str:
        """Return the experiment to publish: the one named, or else the first."""
        return self.publish or next(iter(self.experiments))


def settings_file(path: Path | None = None) -> Path:
    """Return `path`, or else the file that LINKDESC_CONFIG names, or else linkdesc.toml in the working folder."""
    return (path or Path(os.environ.get("LINKDESC_CONFIG") or FILE_NAME)).resolve()


def load_settings(path: Path | None = None) -> Settings:
    """Return the settings in `settings_file(path)`."""
    path = settings_file(path)
    try:
        return parse_settings(tomllib.loads(path.read_text("utf-8-sig")), path.parent)
    except FileNotFoundError:
        raise LinkdescError(f"no settings file at {path}: run `linkdesc init`, or name one with --config") from None
    except (OSError, ValueError, LinkdescError) as error:
        raise LinkdescError(f"{path}: {error}") from None


def parse_settings(values: dict[str, Any], folder: Path) -> Settings:
    """Return the preset's settings, overridden by `values`. Each experiment starts from the [training] table."""
    preset = str(values.get("preset", "cpu")).lower()
    if preset not in PRESETS:
        raise LinkdescError(f"preset: {preset!r} is not one of {', '.join(PRESETS)}")
    tables = [name for name, field in Settings.model_fields.items() if field.is_required() and name != "experiments"]
    defaults = {key: value for key, value in PRESETS[preset].items() if key != "qa" or key in values}
    values = _merge(_merge({table: {} for table in tables}, defaults), values | {"preset": preset})
    if isinstance(experiments := values.get("experiments") or {"default": {}}, dict):
        values["experiments"] = {
            name: _with_target_defaults(_merge(values["training"], keys)) for name, keys in experiments.items()
        }
        values["teacher"] = _merge(_teacher_defaults(values), values["teacher"])
    if (profile := os.environ.get("LINKDESC_WANDB_PROFILE")) is not None and values["wandb"]:
        values = _merge(values, {"wandb": {"profile": profile}})
    try:
        return Settings.model_validate(values, context=folder)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"] if part != "[key]")
        message = first["msg"].removeprefix("Value error, ")
        raise LinkdescError(f"{key}: {message}" if key else message) from None


def _with_target_defaults(experiment: Any) -> Any:
    return {**kind.defaults, **experiment} if (kind := _target_entry(experiment)) else experiment


def _teacher_defaults(values: dict[str, Any]) -> dict[str, Any]:
    """Return the teacher's keys that the experiments' kinds of target, and any sentence pairs, call for."""
    has_pairs = isinstance(values["pairs"], dict) and bool(values["pairs"].get("files"))
    kinds = [*filter(None, map(_target_entry, values["experiments"].values())), *[TARGETS["pairs"]] * has_pairs]
    return {key: value for kind in kinds for key, value in kind.teacher.items()}


def _target_entry(experiment: Any) -> TargetEntry | None:
    if not isinstance(experiment, dict):
        return None
    return TARGETS.get(str(experiment.get("targets", TrainingSettings.model_fields["targets"].default)).lower())


def _merge(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: _merge(base.get(key), value) for key, value in over.items()}
