"""The bundled Stan programs: their names, their files and what each includes."""

import re
from pathlib import Path

from dcvar.errors import make_choice_error

_PACKAGED_DIRECTORY = Path(__file__).parent / "sources"
# A wheel carries the programs inside the package; an editable install reads the checkout's.
PROGRAMS_DIRECTORY = _PACKAGED_DIRECTORY if _PACKAGED_DIRECTORY.is_dir() else Path(__file__).parents[3] / "stan"
INCLUDE_DIRECTORY = PROGRAMS_DIRECTORY / "include"

_STRING_OR_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_INCLUDE = re.compile(r"""#include\s+(?:"([^"\n]+)"|<([^>\n]+)>|'([^'\n]+)'|(\S+))""")


def list_program_names() -> list[str]:
    return sorted(path.stem for path in PROGRAMS_DIRECTORY.glob("*.stan"))


def get_program_path(name: str) -> Path:
    path = PROGRAMS_DIRECTORY / f"{name}.stan"
    if not path.is_file():
        raise make_choice_error("Stan program", name, list_program_names())
    return path


def read_included_code(source: Path) -> list[str]:
    """Return the text, without comments, of a program and of every file that it includes."""
    files, texts = [source], []
    for file in files:  # each new include is appended
        text = _STRING_OR_COMMENT.sub(_remove_comment, file.read_text(encoding="latin-1"))
        texts.append(text)
        for groups in _INCLUDE.findall(text):
            candidates = (directory / "".join(groups) for directory in (source.parent, INCLUDE_DIRECTORY))
            included_file = next(filter(Path.is_file, candidates), None)
            if included_file and included_file not in files:  # stanc reports a missing or circular include
                files.append(included_file)
    return texts


def _remove_comment(match: re.Match[str]) -> str:
    """Keep strings, and a comment's line breaks, since Stan's messages cite line numbers."""
    return match[1] or "\n" * match[0].count("\n")
