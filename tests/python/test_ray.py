"""The Ray example, on an instance that stays within this machine."""

import contextlib
import ipaddress
import subprocess
import tempfile

import huggingface_hub.constants
import numpy as np
import psutil
import pyarrow.parquet
import pytest
from manual import CHECKOUT, sample_with


@pytest.fixture
def local_ray(encoder, monkeypatch, tmp_path):
    # Even with usage statistics off, Ray asks the clouds' metadata services where it runs, unless
    # this file tells it.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    monkeypatch.setenv("HF_HUB_CACHE", huggingface_hub.constants.HF_HUB_CACHE)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system: bind to loopback
    import ray  # it reads those as it is imported

    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short,  # for socket paths
        ray.init(
            "local", num_cpus=4, object_store_memory=2**28, include_dashboard=False, _temp_dir=short
        ) as context,
    ):
        monkeypatch.setenv("RAY_ADDRESS", context.address_info["gcs_address"])
        yield


def listening_addresses():
    addresses = set()
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            connections = process.net_connections("tcp")
            addresses |= {each.laddr.ip for each in connections if each.status == "LISTEN"}
    return {ipaddress.ip_address(each.removeprefix("::ffff:")) for each in addresses}


def test_the_result_equals_that_of_one_process(local_ray, encoder, tmp_path):
    texts = [f"Line {i} is über {'long ' * (i % 9)}" for i in range(1200)]
    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")
    (tmp_path / "texts").mkdir()
    for part, (mark, end) in enumerate([("", "\n"), ("\ufeff", "\r\n"), ("", "\n\n")]):
        (tmp_path / f"texts/{part}.txt").write_bytes((mark + end.join(texts[part::3])).encode())
    command = sample_with("docs/python.md", "embed_with_ray.py")
    subprocess.run(command, shell=True, cwd=tmp_path, check=True, timeout=600)

    table = pyarrow.parquet.read_table(tmp_path / "vectors").to_pydict()
    assert sorted(table["text"]) == sorted(texts)
    np.testing.assert_array_equal(table["embedding"], encoder.embed(table["text"]))
    addresses = listening_addresses()
    assert addresses
    assert all(address.is_loopback for address in addresses), addresses
