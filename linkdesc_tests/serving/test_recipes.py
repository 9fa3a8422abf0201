"""The docs' recipes and the tables, run against a wheel outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from linkdesc_tests.servers import service

ROOT = Path(__file__).parents[2]
RECIPES = dict(
    re.findall(r"^## (.*?)\n.*?```python\n(.*?)```", (ROOT / "docs" / "recipes.md").read_text("utf-8"), re.S | re.M)
)


@pytest.fixture(scope="module")
def installed(built, tmp_path_factory):
    """The options for a process that works in a project, and imports the package from its wheel."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for name in ("pyproject.toml", "README.md", "requirements", "linkdesc_assets"):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--no-compile", "--target", site, source], check=True)
    options = {"cwd": built.folder, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert output(options, "-c", "import linkdesc_assets; print(linkdesc_assets.__file__)").startswith(str(site))
    return options


def output(options, *arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", sorted(RECIPES.keys() - {"HTTP"}))
def test_a_recipe_names_both_cities(installed, name):
    printed = output(installed, "-c", RECIPES[name])
    assert len(RECIPES) == 4 and re.search(r"Paris\W*\n.*Vienna|'Paris'.*'Vienna'", printed, re.S), printed


def test_the_service_answers_the_recipe_and_has_its_page(installed, built, tmp_path):
    with service(built.command("serve"), tmp_path / "log", **installed) as address:
        printed = output(installed, "-c", RECIPES["HTTP"].replace("http://127.0.0.1:8000", address))
        assert [requests.get(f"{address}/{path}").status_code for path in ("", "page/app.js", "page/style.css")] == [
            200
        ] * 3
    assert re.findall(r"'title': '(\w+)'", printed) == ["Paris", "Vienna"]


def test_a_table_is_printed_as_csv(installed, tmp_path):
    (table := tmp_path / "a.csv").write_text("id,body\n7,They met in Paris.\n")
    header, row = output(
        installed, "-m", "linkdesc_assets", "describe", "--input", table, "--column", "body"
    ).splitlines()
    assert header.startswith("row,id,mention,mention_start,mention_end,") and row.startswith("1,7,Paris,12,17,")
