"""The models that the service answers with. A newly published one is loaded beside the old, and then takes over."""

import ctypes
import gc
import logging
import threading
import time
from pathlib import Path

from linkdesc_assets.errors import LinkdescError
from linkdesc_assets.inference.describer import Describer
from linkdesc_assets.qa.answerer import Answerer
from linkdesc_assets.store.files import stamp
from linkdesc_assets.store.manifest import MANIFEST

POLL_SECONDS, RETRY_SECONDS = 1, 30
LOG = logging.getLogger("uvicorn.error")


class Models:
    """Holds the describer in a folder, and the reader in another if that is built."""

    def __init__(self, model: Path | str, reader: Path | None = None, articles: Path | None = None) -> None:
        self._model, self._reader, self._articles = model, reader, articles
        self._loaded = self._stamps()
        self._failure: tuple[list[object], float] = [], 0  # the stamps that did not load, and when to try them again
        self.describer, self.answerer = self._load()

    def _stamps(self) -> list[object]:
        return [stamp(Path(folder, MANIFEST).expanduser()) for folder in (self._model, self._reader) if folder]

    def _load(self) -> tuple[Describer, Answerer | None]:
        describer = Describer.load(self._model)
        describer.describe(["[[Paris]]", "Paris"])  # the first call is slow
        if not (self._reader and self._reader.exists()):
            return describer, None
        return describer, Answerer.load(self._reader, describer=describer, articles=self._articles)

    def refresh(self) -> None:
        """Load the models if they have changed. While that fails, the old ones go on answering."""
        failed, retry_time = self._failure
        if (stamps := self._stamps()) == self._loaded or (stamps == failed and time.monotonic() < retry_time):
            return
        try:
            self.describer, self.answerer = self._load()
        except Exception as error:  # no fault in a folder may end the watch
            is_bug = not isinstance(error, LinkdescError)
            LOG.warning("Keeping the model %s: %s", self.describer.digest[:8], error, exc_info=is_bug)
            self._failure = stamps, time.monotonic() + RETRY_SECONDS
        else:
            self._loaded = stamps
            LOG.info("Serving the model %s", self.describer.digest[:8])

    def watch(self, stopped: threading.Event) -> None:
        """Refresh the models until `stopped` is set, and return the memory of a replaced one to the system."""
        trim = getattr(ctypes.CDLL(None), "malloc_trim", int)  # glibc would keep it
        serving = self._loaded
        while not stopped.wait(POLL_SECONDS):
            if serving is not self._loaded:  # a moment later, when its last batch has ended
                serving = self._loaded
                gc.collect()
                trim(0)
            self.refresh()
