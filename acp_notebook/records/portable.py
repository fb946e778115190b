"""The stored form of a record's texts, which has no secrets and no folder of this machine."""

from __future__ import annotations

import re
from dataclasses import dataclass

from acp_notebook.masking import secrets
from acp_notebook.records.codec import with_text
from acp_notebook.records.record import TurnRecord
from acp_notebook.shapes import well_formed

ROOT = "${ACP_ROOT}"


@dataclass(frozen=True)
class PortablePaths:
    """Masks secrets and replaces the working folder. Restoring puts back only the folder."""

    root: str

    def without_root(self, text: str) -> str:
        text = text.replace("${ACP_ROOT", "${ACP_ROOT_")
        if len(self.root) <= 3 or self.root not in text:
            return text
        return re.sub(rf"(?<![\w.-]){re.escape(self.root)}(?![\w-]|\.\w)", ROOT, text)

    def stored(self, text: str) -> str:
        return self.without_root(well_formed(secrets.by_name(secrets.mask(text))))

    def restored(self, text: str) -> str:
        return text.replace(ROOT, self.root).replace("${ACP_ROOT_", "${ACP_ROOT")

    def store(self, record: TurnRecord) -> TurnRecord:
        return with_text(record, self.stored)

    def restore(self, record: TurnRecord) -> TurnRecord:
        return with_text(record, self.restored)
