"""Other people's files, which tests read in place and skip without."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = Path(__file__).resolve().parent / "data"

NO_SHARED = "../shared is not here"
needs_shared = pytest.mark.skipif(not (SHARED / "real").is_dir(), reason=NO_SHARED)
