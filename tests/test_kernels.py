import os

import pytest
from nbval.kernel import CURRENT_ENV_KERNEL_NAME, RunningKernel


def test_a_kernel_needs_no_port_that_another_could_take():
    kernel = RunningKernel(CURRENT_ENV_KERNEL_NAME)
    transport = kernel.km.get_connection_info()["transport"]
    kernel.stop()
    assert transport == ("tcp" if os.name == "nt" else "ipc")


def test_a_kernel_that_dies_at_the_start_says_why(capfd, monkeypatch, tmp_path):
    (tmp_path / "ipykernel_launcher.py").write_text("raise SystemExit('the true cause')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(RuntimeError, match="Kernel died"):
        RunningKernel(CURRENT_ENV_KERNEL_NAME)
    assert "the true cause" in capfd.readouterr().err
