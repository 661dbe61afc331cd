"""Indents rendered C++ by its braces, so that a template may indent to show its own structure."""

import re

_INDENT = 2
_CONTINUATION = 4

_NOT_CODE = re.compile(r"""//.*|/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""")
_FLAT_BLOCK = re.compile(r"(namespace\b.*|extern\s*)\{")  # As it reads without its string.
_BRACE = re.compile(r"[{}]")
# Repeated blank lines, and those that are first or last in an indented block.
_SURPLUS_BLANKS = re.compile(r"(?<=\n\n)\n+|(?<=\{\n)\n+(?= )|(?<=\n)\n+(?= *\}(?!  //))")


def reindent(source: str) -> str:
    lines = []
    steps: list[int] = []  # What each open brace adds to the indentation.
    parentheses = 0
    unfinished = False  # The last line of code stopped in the middle of a statement.
    in_directive = False
    for line in map(str.strip, source.strip().splitlines()):
        if in_directive or line.startswith("#"):
            lines.append(" " * _CONTINUATION * in_directive + line)
            in_directive = line.endswith("\\")
            continue

        code = _NOT_CODE.sub("", line).strip()
        column = (
            sum(steps[:-1]) if code.startswith("}") else sum(steps) + _CONTINUATION * unfinished
        )
        lines.append(line and " " * column + line)
        if not code:
            continue
        for brace in _BRACE.findall(code):
            if brace == "{":
                steps.append(0 if _FLAT_BLOCK.fullmatch(code) else _INDENT)
            else:
                del steps[-1:]
        parentheses += code.count("(") - code.count(")")
        unfinished = parentheses > 0 or not code.endswith((";", "{", "}", ",", ":"))
    return _SURPLUS_BLANKS.sub("", "\n".join(lines) + "\n")
