"""Models on the Hugging Face Hub. A name begins with hf://, or a missing path such as data/model would be one."""

import os
import re
from pathlib import Path

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference import arguments
from linkdesc_assets.model.pretrained import download

SCHEME = "hf://"
_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def folder_of(model: str | os.PathLike[str]) -> Path:
    """Return a model's folder. One that is named as hf://owner/name, or hf://owner/name@revision, is fetched first."""
    if isinstance(model, str) and model.startswith(SCHEME):
        name, _, revision = model.removeprefix(SCHEME).partition("@")
        if not _NAME.fullmatch(name):
            raise LinkdescError(f"{model} is not a model's name, such as {SCHEME}owner/name")
        return download(name, revision=revision or None)
    folder = arguments.path_of(model)
    if isinstance(model, str) and _NAME.fullmatch(model) and not folder.parent.exists():
        raise LinkdescError(f"no model at {folder}. For one on the Hugging Face Hub, write {SCHEME}{model}")
    return folder
