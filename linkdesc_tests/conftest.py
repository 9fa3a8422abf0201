from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of public development data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the public development data (../shared) is absent")
    return folder
