import pytest

from dcvar.backend.programs import get_program_path


@pytest.fixture
def edit_program(tmp_path):
    """Write a copy of a bundled program with `replacements` made and `suffix` appended, and return its path."""

    def write_copy(program, replacements=None, suffix=""):
        text = get_program_path(program).read_text()
        for old, new in (replacements or {}).items():
            assert old in text
            text = text.replace(old, new, 1)
        path = tmp_path / "edited.stan"
        path.write_text(text + suffix)
        return path

    return write_copy
