"""Where the generator's inputs are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_INSTALLED = _PACKAGE / "installed"  # A wheel's copy of them, laid out as in the checkout.

ROOT = _INSTALLED if _INSTALLED.is_dir() else _PACKAGE.parents[1]
DEFAULT_SPEC = ROOT / "kernels.yaml"
TEMPLATES = ROOT / "templates"
VERSION_HEADER = ROOT / "include" / "tilewright" / "version.h"


def default_output(spec: Path) -> Path:
    """gen/ beside the spec, or in the working folder if the spec is part of an installation."""
    return (Path() if spec.resolve().is_relative_to(_INSTALLED) else spec.parent) / "gen"
