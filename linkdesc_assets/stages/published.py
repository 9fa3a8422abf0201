"""The record of the published model: where it came from, how it passed the gate, and which models were rejected."""

from typing import NotRequired, TypedDict, cast

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.evaluation.verdict import Decision
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.layout import path_of
from linkdesc_assets.store.artifacts import Artifact
from linkdesc_assets.store.publications import Publications
from linkdesc_assets.training.records import model_info

HELD_OUT = "held_out.parquet"  # the pages that the model did not train on. Format 1 lists only its test pages


class Origin(TypedDict):
    """It says which trained model a publication holds."""

    experiment: str
    identity: str
    model: str  # the digests of the trained model and of its report
    report: str
    snapshots: dict[str, str]


class PublicationInfo(Origin):
    """This is a publication's `info`."""

    rejected: list[str]  # digests and identities
    added_concepts: list[str]
    against_previous: NotRequired[Decision]  # it stays with the model, through rollbacks too. A first model has none
    publication: int
    previous_publication: int


def publication_info(publication: Artifact) -> PublicationInfo:
    """Return a publication's record."""
    return cast(PublicationInfo, publication.info)


def publications(settings: Settings) -> Publications:
    """Return the project's record of publications."""
    return Publications(path_of(settings, "published_model"))


def published(settings: Settings) -> Artifact | None:
    """Return the current publication, even a damaged one, whose manifest still names the rejected models."""
    return publications(settings).current()


def whole(publication: Artifact) -> Artifact:
    """Return the publication, or raise a LinkdescError if it is damaged."""
    if damaged := publication.damaged():
        raise LinkdescError(
            f"the published model's {damaged[0]} is missing or changed in both its copies: put it back, "
            "run `linkdesc rollback`, or start anew with `linkdesc prune published_model`"
        )
    return publication


def was_rejected(model: Artifact, current: Artifact) -> bool:
    """Return whether a rollback rejected the model, or another calibration of the same student and settings."""
    return not {model.digest, model_info(model)["identity"]}.isdisjoint(publication_info(current)["rejected"])
