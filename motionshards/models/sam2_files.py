"""Finds the two files of a SAM 2 model, without importing it."""

import dataclasses
import http.client
from pathlib import Path

from motionshards.errors import UsageError
from motionshards.models.segmenter_settings import SAM2_REPOSITORIES
from motionshards.models.weights import HubFile, fetch_weights
from motionshards.storage import uris


@dataclasses.dataclass(frozen=True)
class Sam2Files:
    chosen: str
    """A value of --segmenter: one of our names, a Hugging Face id, or a folder on any store."""

    def fetch(self) -> Path:
        """The weights, on this machine."""
        return self._file("model.safetensors")

    def config(self) -> Path:
        return self._file("config.json")

    def _file(self, name: str) -> Path:
        if self.chosen.startswith("/") or uris.is_remote(self.chosen):
            return fetch_weights(uris.join(self.chosen, name), "--segmenter:")
        file = HubFile(SAM2_REPOSITORIES.get(self.chosen, self.chosen), name)
        try:
            return file.fetch()
        except ImportError as error:
            raise UsageError(f"--segmenter {self.chosen} needs pip install 'motionshards[sam2]'") from error
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise UsageError(
                f"--segmenter {self.chosen}: {file} cannot be fetched ({error}); you can also name a folder that "
                "holds config.json and model.safetensors"
            ) from error
