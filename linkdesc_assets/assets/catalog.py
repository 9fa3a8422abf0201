"""The assets of one settings file."""

from pathlib import Path

import dagster as dg

from linkdesc_assets.assets import graph
from linkdesc_assets.assets.project import Project
from linkdesc_assets.assets.report_pages import report_url
from linkdesc_assets.settings import Settings, load_settings, settings_file
from linkdesc_assets.stages.status import Node


def load_project(path: Path | None = None) -> Project:
    """Return the project of a settings file, or else of the one that commands use by default."""
    settings = load_settings(path)
    return Project(settings_file(path), settings, nodes_of(_declared(settings)))


def assets_of(project: Project) -> list[dg.AssetsDefinition]:
    """Return the project's assets, with its languages as partitions and code versions that follow its settings."""
    languages = dg.StaticPartitionsDefinition(project.settings.partitions)
    versions = project.code_versions()

    def bind(spec: dg.AssetSpec) -> dg.AssetSpec:
        name = spec.key.to_user_string()
        if url := report_url(name):
            spec = spec.replace_attributes(description=f"{spec.description}\n\n[Open the report]({url})")
        partitions = languages if spec.partitions_def else None
        return spec.replace_attributes(code_version=versions[name], partitions_def=partitions)

    return [asset.map_asset_specs(bind) for asset in _declared(project.settings)]


def _declared(settings: Settings) -> list[dg.AssetsDefinition]:
    """Return the assets that the settings ask for, each after its dependencies."""
    targets = [graph.sense_descriptions] * bool(settings.learning_from("sense_descriptions"))
    targets += [graph.pmi_descriptions] * bool(settings.learning_from("pmi_descriptions"))
    targets += [graph.sentence_pairs] * bool(settings.pairs.files)
    return [
        *(graph.dumps, graph.sitelinks, graph.articles, graph.title_map, graph.concepts),
        *(graph.teacher_features, graph.article_descriptions),
        *(graph.train_dataset, graph.valid_dataset, graph.test_dataset),
        *targets,
        graph.trained_model_on([asset.key.to_user_string() for asset in targets]),
        *(graph.evaluation_report, graph.published_model),
        *([graph.qa_examples, graph.qa_model, graph.qa_thresholds, graph.qa_report] if settings.qa else []),
    ]


def nodes_of(assets: list[dg.AssetsDefinition]) -> dict[str, Node]:
    """Return the graph in plain values, for the code that imports no Dagster."""
    return {
        spec.key.to_user_string(): Node(
            inputs=[dep.asset_key.to_user_string() for dep in spec.deps],
            english_only=[dep.asset_key.to_user_string() for dep in spec.deps if dep.partition_mapping],
            by_language=spec.partitions_def is not None,
        )
        for spec in (asset.get_asset_spec() for asset in assets)
    }
