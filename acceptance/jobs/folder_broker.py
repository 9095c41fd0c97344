"""The broker of a portal without Redis: one file for each message.

Kombu's own transport writes a message, and its table of queues, under their final names. A worker
that reads one half written then stops.
"""

import time
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils.json import dumps, loads


class Channel(virtual.Channel):
    def _folder(self) -> Path:
        client: Any = self.connection.client
        return Path(client.transport_options["folder"])

    def _put(self, queue: str, message: Any, **_: Any) -> None:
        unfinished = self._folder() / f"{time.time_ns()}_{uuid.uuid4()}.{queue}.part"
        try:
            unfinished.write_text(dumps(message))
            unfinished.rename(unfinished.with_suffix(".msg"))
        finally:
            unfinished.unlink(missing_ok=True)

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for file in sorted(self._folder().glob(f"*.{queue}.msg")):
            # Another worker may take it first. One that a power cut damaged is dropped, and the
            # sweep sends its job again.
            with suppress(FileNotFoundError, ValueError):
                content = file.read_bytes()
                file.unlink()
                return loads(content)
        raise Empty


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "folder"
    polling_interval = 0.2
