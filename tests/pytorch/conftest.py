"""These tests need a current PyTorch, and so have an environment of their own."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("EXPANDER_BUILD_DIR", ROOT / "build")).resolve()

sys.path.insert(0, str(BUILD / "python" / "site"))
os.environ.setdefault("EXPANDER_CACHE_DIR", str(BUILD / "kernel-cache"))
os.environ["HF_HUB_OFFLINE"] = "1"
