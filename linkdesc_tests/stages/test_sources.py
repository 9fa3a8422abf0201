import shutil

import pytest

from linkdesc_assets import LinkdescError, sample
from linkdesc_assets.stages import sources


def test_a_mirror_that_loses_its_newest_snapshot_does_not_move_the_build_back(empty):
    sample.write_mirror(empty.folder / "mirror")
    empty.config.write_text('mirror = "mirror"')
    old = empty.folder / "mirror/other/mediawiki_content_current/frwiki/2026-01-01"
    new = shutil.copytree(old, old.with_name("2026-02-01"))
    assert sources.dumps(empty.settings, "fr").build().info["snapshot"] == "2026-02-01"
    shutil.rmtree(new)
    with pytest.raises(LinkdescError, match="2026-01-01, is older than 2026-02-01"):
        sources.dumps(empty.settings, "fr")
    empty.add("snapshot = 2026-01-01")
    assert sources.dumps(empty.settings, "fr").build().info["snapshot"] == "2026-01-01"
