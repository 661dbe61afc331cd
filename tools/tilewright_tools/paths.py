"""Where the generator's inputs are."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEFAULT_SPEC = ROOT / "kernels.yaml"
TEMPLATES = ROOT / "templates"
VERSION_HEADER = ROOT / "include" / "tilewright" / "version.h"
