import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import dcvar
from dcvar.__main__ import main
from dcvar.backend import compile as build_module
from dcvar.backend import programs
from dcvar.backend.compile import build_program, compute_prebuilt_path, precompile_headers
from dcvar.errors import DataError, StanError


def read_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in [directory, *directory.rglob("*")]}


def test_a_copy_of_the_sources_elsewhere_reuses_the_build(cmdstan, source, find_tool_calls, tmp_path):
    clone = shutil.copytree(source.parent, tmp_path / "clone")
    assert build_program(source) == build_program(clone / source.name)
    assert len(find_tool_calls("stanc")) == 1


@pytest.mark.parametrize(
    ("file", "old", "new", "rebuilds"),
    [
        ("my model.stan", "}", "} model {}", True),
        ("b.stan", "1", "2", True),
        ("b.stan", "// one", "// unity", False),
        ("unused.stan", "1", "2", False),
    ],
)
def test_only_an_edit_of_included_code_rebuilds(cmdstan, source, file, old, new, rebuilds):
    before, edited = build_program(source), source.with_name(file)
    edited.write_text(edited.read_text().replace(old, new))
    assert (build_program(source) != before) == rebuilds


def test_slashes_in_a_string_do_not_hide_the_code_after_them(cmdstan, source):
    source.write_text('model { print("//", 1); }')
    before = build_program(source)
    source.write_text('model { print("//", 2); }')
    assert build_program(source) != before


def test_an_edit_of_the_library_rebuilds_a_users_file(cmdstan, source, tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "INCLUDE_DIRECTORY", tmp_path)
    shared = source.with_name("b.stan").rename(tmp_path / "b.stan")
    before = build_program(source)
    shared.write_text("real f() { return 2; }")
    assert build_program(source) != before


def test_another_version_of_cmdstan_rebuilds(cmdstan, source):
    before, makefile = build_program(source), cmdstan / "makefile"
    makefile.write_text(makefile.read_text().replace("2.39.0", "2.40.0"))
    assert build_program(source) != before


@pytest.mark.parametrize(
    ("program", "optimize", "flags"),
    [
        ("constant_normal", True, {"--O1", "-DSTAN_NO_RANGE_CHECKS"}),
        (programs.PROGRAMS_DIRECTORY / "constant_normal.stan", True, {"--O1"}),
        (programs.PROGRAMS_DIRECTORY / "constant_normal.stan", False, set()),
    ],
)
def test_only_bundled_programs_lose_their_range_checks(cmdstan, find_tool_calls, monkeypatch, program, optimize, flags):
    monkeypatch.setenv("CXXFLAGS", "-march=nocona")
    build_program(program, optimize=optimize)
    assert {flag for flag in ("--O1", "-DSTAN_NO_RANGE_CHECKS", "-march=nocona") if find_tool_calls(flag)} == flags


@pytest.mark.parametrize("name", ["my_copula.stan", "my_interval.stan", "constant_normal.stan"])
def test_the_name_of_a_users_file_does_not_change_its_flags(name, cmdstan, source, find_tool_calls):
    build_program(source)
    renamed_source = source.with_name(name)
    renamed_source.write_text(source.read_text())
    build_program(renamed_source)
    flags = [[word for word in call.split() if word.startswith(("-D", "-O", "--O"))] for call in find_tool_calls("")]
    assert flags == [["--O1"], [], []] * 2  # stanc, the compiler and the linker


def test_options_are_part_of_the_key(cmdstan, source):
    assert build_program(source) != build_program(source, optimize=False)


def test_precompiled_headers_are_made_once_and_used(cmdstan, source, find_tool_calls):
    for range_checks in (False, True, False, True):
        precompile_headers(range_checks=range_checks)
    build_program(source)
    assert (len(find_tool_calls("c++-header")), len(find_tool_calls(" -include "))) == (2, 1)


def test_threads_share_one_compile(cmdstan, source, find_tool_calls, monkeypatch):
    monkeypatch.setenv("WHILE_COMPILING", "sleep 0.1")
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda path: build_program(path).read_text(), [source] * 8)) == {"complete"}
    assert len(find_tool_calls(" -c ")) == 1


def test_a_source_edited_during_its_build_is_not_stored_under_the_old_key(cmdstan, source, cache, monkeypatch):
    monkeypatch.setenv("AFTER_STANC", "echo 'real f() { return 2; }' > b.stan")
    executable = build_program(source)
    assert list((cache / "programs").iterdir()) == [executable] == [build_program(source)]


@pytest.mark.parametrize("stalled_call", [1, 2], ids=["compiling", "linking"])
def test_a_build_killed_half_way_does_not_break_the_next(
    stalled_call, cmdstan, source, cache, find_tool_calls, start_python, wait_until, monkeypatch
):
    with monkeypatch.context() as stalling:
        stalling.setenv("WHILE_COMPILING", f'[ $(grep -c ^compiler "$TOOL_LOG") != {stalled_call} ] || sleep 60')
        process = start_python("-m", "dcvar", "setup", source)
    wait_until(lambda: len(find_tool_calls("compiler ")) == stalled_call)
    os.killpg(process.pid, signal.SIGKILL)
    assert build_program(source).read_text() == "complete"
    assert not list((cache / "scratch").iterdir())


def test_a_compiler_on_a_full_disk_gives_its_message_and_a_remedy(cmdstan, source, cache, monkeypatch):
    monkeypatch.setenv("WHILE_COMPILING", "echo 'No space left on device' >&2; exit 1")
    with pytest.raises(StanError, match=r"(?s)did not compile.*No space left.*free disk space"):
        build_program(source)
    assert not [*(cache / "programs").iterdir(), *(cache / "scratch").iterdir()]


def test_a_cache_that_cannot_be_written_names_the_remedy(cmdstan, source, cache):
    cache.write_text("a file is in the way")
    with pytest.raises(StanError, match="set DCVAR_CACHE"):
        build_program(source)


def test_a_read_only_install_builds_without_writing_to_itself_or_to_cmdstan(
    cmdstan, tmp_path, start_python, monkeypatch
):
    site = tmp_path / "site packages"
    shutil.copytree(Path(dcvar.__file__).parent, site / "dcvar")
    shutil.copytree(programs.PROGRAMS_DIRECTORY, site / "dcvar/backend/sources", dirs_exist_ok=True)
    before = read_modification_times(site) | read_modification_times(cmdstan)  # permissions alone would not stop root
    for path in before:
        path.chmod(0o555)
    monkeypatch.setenv("PYTHONPATH", str(site))
    script = "from dcvar.backend.compile import build_program, get_program_path\n"
    script += "print(get_program_path('hmm_normal'), build_program('hmm_normal').read_text())"
    stdout, _ = start_python("-B", "-c", script).communicate()
    assert stdout == f"{site}/dcvar/backend/sources/hmm_normal.stan complete\n"
    assert read_modification_times(site) | read_modification_times(cmdstan) == before


def test_an_error_in_a_users_file_is_shown_with_its_line(source):
    source.with_name("b.stan").write_text("\nreal f() { return nonsense; }\n")
    with pytest.raises(StanError, match=r"(?s)b\.stan', line 2.*nonsense"):
        build_program(source)


def test_a_missing_file_is_a_data_error(tmp_path):
    with pytest.raises(DataError, match="no Stan file"):
        build_program(tmp_path / "absent.stan")


def test_a_comma_in_a_file_name_stays_out_of_the_executables_name(cmdstan, source):
    assert "," not in build_program(source.rename(source.with_name("model, edited.stan"))).name


@pytest.fixture
def prebuilt_executable(tmp_path, monkeypatch):
    """A bundled hmm_normal whose source can be edited, and its executable as a wheel holds it."""
    sources = shutil.copytree(programs.PROGRAMS_DIRECTORY, tmp_path / "sources")
    monkeypatch.setattr(programs, "PROGRAMS_DIRECTORY", sources)
    monkeypatch.setattr(programs, "INCLUDE_DIRECTORY", sources / "include")
    monkeypatch.setattr(build_module, "PREBUILT_DIRECTORY", tmp_path)
    executable = compute_prebuilt_path("hmm_normal")
    executable.touch()
    return executable


def test_a_prebuilt_program_needs_no_cmdstan_and_no_cache(prebuilt_executable, channel, cache):
    assert build_program("hmm_normal") == prebuilt_executable
    main(["setup", "hmm_normal"])
    assert not cache.exists()


@pytest.mark.parametrize("pattern", ["hmm_normal.stan", "include/**/*.stan"])
def test_a_prebuilt_program_is_ignored_once_its_source_differs(prebuilt_executable, cmdstan, cache, pattern):
    for path in programs.PROGRAMS_DIRECTORY.glob(pattern):
        path.write_text(path.read_text() + "real edited;")
    assert build_program("hmm_normal").is_relative_to(cache)


def test_a_prebuilt_program_never_replaces_a_build_with_other_options(prebuilt_executable, cmdstan, cache):
    assert build_program("hmm_normal", optimize=False).is_relative_to(cache)
    assert build_program(programs.get_program_path("hmm_normal")).is_relative_to(cache)
