"""The pages of the manual, and the blocks of code in them."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
HOST_BUILD = ROOT / "build/host"
PAGES = sorted(
    page
    for pattern in ("*.md", "docs/*.md", "bench/*/*.md", "examples/*/*.md", "test/*.md")
    for page in ROOT.glob(pattern)
)

needs_host_build = pytest.mark.skipif(
    not (HOST_BUILD / "bench/compare/tilewright_compare").exists(), reason="scripts/test builds it"
)


def name_of(page):
    return page.relative_to(ROOT).with_suffix("").as_posix()


def snippets(language):
    return [
        pytest.param(code, id=f"{name_of(page)}-{index}")
        for page in PAGES
        for index, code in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
        )
    ]
