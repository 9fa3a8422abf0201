import subprocess
import sys


def states(project):
    found = {}
    for row in project.status()["assets"]:
        found.setdefault(row["state"], []).append(f"{row['asset']} {row['key']}".strip())
    return found


def test_a_built_project_is_up_to_date_and_its_disk_is_counted(built):
    assert list(states(built)) == ["up to date"]
    files = [file.lstat() for file in (built.folder / "data").rglob("*") if file.is_file()]
    assert built.status()["disk"]["total"] == sum({file.st_ino: file.st_size for file in files}.values())
    lines = built.run("status").stdout.splitlines()
    assert lines[1].split()[:5] == ["dumps[es]", "up", "to", "date", "2026-01-01"]
    assert lines[-3].endswith("(en 2026-01-01, es 2026-01-01, fr 2026-01-01)")


def test_a_changed_setting_puts_what_follows_it_out_of_date(project):
    project.edit("steps = 150", "steps = 151")
    assert states(project)["out of date"] == ["trained_model default", "evaluation_report", "published_model"]
    project.edit("[teacher]", 'languages = ["de", "es", "fr"]\n[teacher]')
    found = states(project)
    assert found["not built"][:3] == ["dumps de", "articles de", "title_map de"]
    assert ("concepts" in found["out of date"], "title_map es" in found["up to date"]) == (True, True)


def test_status_writes_nothing_asks_no_server_and_imports_no_torch(empty, project):
    empty.config.write_text('preset = "sample"')
    assert (list(states(empty)), (empty.folder / "data").exists()) == (["not built"], False)
    project.edit("[teacher]", 'mirror = "http://127.0.0.1:9"\n[teacher]')
    code = "import sys; from linkdesc_assets.cli import commands"
    code += "; commands(['status'], standalone_mode=False); print(*sys.modules)"
    out = subprocess.run([sys.executable, "-c", code], cwd=project.folder, capture_output=True, text=True).stdout
    assert (out.count("the mirror was not asked"), "torch" in out.split()) == (4, False)
