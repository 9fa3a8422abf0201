"""Sources that could not be read. Each has a file with the cause, from a failed attempt until one that works."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.layout import failure_file, path_of
from linkdesc_assets.stages.stage import Stage, Work
from linkdesc_assets.store.artifacts import find
from linkdesc_assets.store.files import write_file


@dataclass(frozen=True)
class Source(Stage):
    """A stage that reads a dump. When it fails for one language, the others go on."""

    asset: str = ""

    def plan(self, settings: Settings, keys: Sequence[str]) -> Work:
        return Work({key or "all": key for key in keys if not self._is_current(settings, key)})

    def _is_current(self, settings: Settings, key: str) -> bool:
        with suppress(Exception):  # its own step meets the same error, and puts it on record
            if (recipe := self.recipe(settings, key)).current():
                recipe.build()
                failure_file(settings, self.asset, key).unlink(missing_ok=True)
                return True
        return False

    def compute(self, settings: Settings, piece: str) -> None:
        record = failure_file(settings, self.asset, piece)
        try:
            self.recipe(settings, piece).build()
        except Exception as error:
            reason = str(error) if isinstance(error, LinkdescError | OSError) else repr(error)
            record.parent.mkdir(exist_ok=True)
            write_file(record, lambda file: file.write_text(reason, "utf-8"))
            if piece in ("", "en") and not find(path_of(settings, self.asset, piece)):
                raise  # nothing can be built without English or the sitelinks
        else:
            record.unlink(missing_ok=True)

    def failures(self, settings: Settings) -> dict[str, str]:
        """Return the cause for each key whose last reading failed."""
        files = {key: failure_file(settings, self.asset, key) for key in self.keys(settings)}
        return {key: file.read_text("utf-8") for key, file in files.items() if file.exists()}
