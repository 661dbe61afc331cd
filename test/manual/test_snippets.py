"""The manual's programs run, its commands exist, and its links lead somewhere.

The tests of the generator and of the module run the YAML and the Python.
"""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from tilewright_tools.cli import make_parser

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
LIBRARY = ROOT / "build/host/libtilewright.a"
COMPILERS = {"c": ["cc", "-std=c11", "-xc"], "cpp": ["c++", "-std=c++20", "-xc++"]}


def snippets(*languages):
    return [
        pytest.param(language, code, id=f"{page.stem}-{index}")
        for page in PAGES
        for index, (language, code) in enumerate(
            re.findall(r"```(\w*)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
        )
        if language in languages
    ]


@pytest.mark.skipif(not LIBRARY.exists(), reason="scripts/test builds the library")
@pytest.mark.parametrize(("language", "code"), snippets(*COMPILERS))
def test_a_program_runs(tmp_path, language, code):
    program = tmp_path / "snippet"
    compile_and_link = [*COMPILERS[language], "-", "-xnone", "-Wall", "-Werror", "-o", program]
    libraries = [LIBRARY, "-lcpuinfo", "-lpthreadpool", "-lstdc++", "-lm"]
    subprocess.run(
        [*compile_and_link, "-I", ROOT / "include", *libraries], input=code, text=True, check=True
    )
    subprocess.run([program], check=True)


@pytest.mark.parametrize(("language", "code"), snippets("sh"))
def test_commands_exist(language, code):
    subprocess.run([language, "-n"], input=code, text=True, check=True)
    for script in re.findall(r"\bscripts/[\w-]+", code):
        assert (ROOT / script).is_file()
    for arguments in re.findall(r"^tilewright (.*)", code.replace("\\\n", ""), re.MULTILINE):
        make_parser().parse_args(shlex.split(arguments, comments=True))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")
    ):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", title).replace(" ", "-").lower() for title in titles
            ]
