import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEV_DIR = Path(os.environ.get("TORCHSHIP_DEV_DIR") or Path.home() / ".cache" / "torchship-dev")
