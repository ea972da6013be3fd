import os
import signal
import socket
import sys

import pytest

from dcvar.backend.compile import build_program
from dcvar.backend.toolchain import find_cmdstan
from dcvar.errors import StanError


def test_eight_processes_on_a_bare_machine_share_one_install_and_one_compile(
    channel, source, find_tool_calls, start_python, monkeypatch
):
    monkeypatch.setenv("WHILE_COMPILING", "sleep 0.5")
    processes = [start_python("-m", "dcvar", "setup", source) for _ in range(8)]
    stdout = {process.communicate()[0] for process in processes}
    assert [process.returncode for process in processes] == [0] * 8
    assert (len(stdout), channel.download_count, len(find_tool_calls(" -c "))) == (1, 1, 1)
    assert build_program(source).read_text() == "complete"


def test_the_first_use_says_what_it_fetches_and_later_ones_are_silent(channel, cache, capsys):
    assert find_cmdstan().version == "2.39.0"
    assert f"installing CmdStan 2.39 and a C++ compiler into {cache}" in capsys.readouterr().err
    find_cmdstan()
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("kill", [os.killpg, os.kill], ids=["with its installer", "alone"])
def test_an_install_killed_half_way_does_not_break_the_next(kill, channel, source, start_python, wait_until):
    channel.downloads_enabled.clear()
    process = start_python("-m", "dcvar", "setup", source)
    wait_until(lambda: channel.download_count)
    kill(process.pid, signal.SIGKILL)
    process.wait()
    channel.downloads_enabled.set()
    assert build_program(source).read_text() == "complete"


def test_an_unreachable_package_source_is_a_clear_error_and_leaves_no_install(cache, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("DCVAR_CONDA_CHANNEL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(StanError, match=r"(?s)could not be installed.*127.0.0.1.*Check the network") as e:
            find_cmdstan()
    assert "Traceback" not in str(e.value)
    assert not (cache / "cmdstan-2.39").exists()


def test_a_cache_that_cannot_be_made_stops_the_install_with_the_remedy(channel, cache):
    cache.write_text("a file is in the way")
    with pytest.raises(StanError, match="DCVAR_CACHE another directory") as error:
        find_cmdstan()
    assert "Traceback" not in str(error.value)


def test_the_newest_cmdstan_in_the_home_directory_is_used(make_cmdstan, tmp_path):
    for version in ("2.9.0", "2.37.0", "2.38.1"):
        make_cmdstan(tmp_path / ".cmdstan" / f"cmdstan-{version}", version)
    assert find_cmdstan().version == "2.38.1"


def test_a_cmdstan_that_is_too_old_is_skipped(make_cmdstan, channel, cache, tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(make_cmdstan(tmp_path / "old", "2.36.0")))
    assert find_cmdstan().prefix == cache / "cmdstan-2.39"


def test_an_empty_cmdstan_variable_selects_the_cached_toolchain(make_cmdstan, channel, cache, tmp_path, monkeypatch):
    make_cmdstan(tmp_path / ".cmdstan" / "cmdstan-2.38.0", "2.38.0")
    monkeypatch.setenv("CMDSTAN", "")
    assert find_cmdstan().prefix == cache / "cmdstan-2.39"


def test_a_cmdstan_variable_that_names_no_cmdstan_is_an_error(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    with pytest.raises(StanError, match="not a built CmdStan"):
        find_cmdstan()


def test_native_windows_is_told_to_use_wsl_before_any_download(channel, cache, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        with pytest.raises(StanError, match="WSL"):
            build_program("hmm_normal")
    assert not cache.exists()


def test_setup_refuses_a_misspelt_program_before_it_installs(channel, start_python):
    process = start_python("-m", "dcvar", "setup", "hmm_nromal")
    assert "Did you mean 'hmm_normal'?" in process.communicate()[1]
    assert (process.returncode, channel.download_count) == (1, 0)


@pytest.mark.slow
def test_the_real_toolchain_installs_and_compiles_under_a_path_with_spaces(probe, probe_data, cache):
    from dcvar.backend.sample import SamplerConfig, sample_posterior

    assert sample_posterior(probe, probe_data, SamplerConfig(seed=1)).draws["x"].shape == (4, 1000, 2)
    assert build_program(probe).is_relative_to(cache)
