"""GPU discovery, against a stand-in for NVML's calls."""

from types import SimpleNamespace

import pynvml
import pytest

import policies
from classads.ad import ClassAd
from classads.parser import parse
from classads.scalar import evaluate
from negotiator.pools.embedded.gpus import detect_gpus
from negotiator.pools.embedded.host import Host
from negotiator.pools.embedded.slots import configure


def failing(code):
    def call(*_):
        raise pynvml.NVMLError(code)

    return call


@pytest.fixture
def nvml(monkeypatch):
    """Two GPUs that work, one in MIG mode and one that has fallen off the bus."""
    lost, unsupported = failing(pynvml.NVML_ERROR_GPU_IS_LOST), failing(pynvml.NVML_ERROR_NOT_SUPPORTED)
    calls = {
        "Init": lambda: None,
        "Shutdown": lambda: None,
        "SystemGetCudaDriverVersion": lambda: 12040,
        "DeviceGetCount": lambda: 4,
        "DeviceGetHandleByIndex": lambda index: lost() if index == 3 else index,
        "DeviceGetUUID": lambda device: f"GPU-{str(device) * 8}-aaaa-bbbb",
        "DeviceGetName": lambda device: "NVIDIA A100",
        "DeviceGetCudaComputeCapability": lambda device: (8, 0),
        "DeviceGetMemoryInfo": lambda device: SimpleNamespace(total=(40 + 40 * device) * 2**30),
        "DeviceGetEccMode": unsupported,
        "DeviceGetMigMode": lambda device: [1, 1] if device == 2 else unsupported(),
    }
    for name, call in calls.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", call)
    monkeypatch.setattr(pynvml, "nvmlErrorString", lambda code: f"error {code}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def slot_with(**knobs):
    [slot] = configure(policies.load().overridden(knobs), Host("a", 4, 4096, 10**6, gpus=detect_gpus())).slots
    return slot


def test_the_slot_offers_each_usable_gpu_with_its_properties(nvml, caplog):
    slot = slot_with()
    assert (slot["GPUs"], slot["AssignedGPUs"]) == (2, "GPU-00000000,GPU-11111111")
    assert (slot["GPUs_Capability"], slot["GPUs_DriverVersion"]) == (8.0, 12.4)
    assert slot["CUDAMaxSupportedVersion"] == 12040
    assert "GPUs_GlobalMemoryMb" not in slot  # they differ
    job = ClassAd("[ RequireGPUs = GlobalMemoryMb > 50000 ]")
    assert evaluate(parse("countMatches(MY.RequireGPUs, TARGET.AvailableGPUs)"), job, slot) == 1
    assert "GPU 2 is in MIG mode" in caplog.text and "GPU 3 is not offered" in caplog.text


@pytest.mark.parametrize(
    ("visible", "found"), [("1", ["GPU-11111111"]), ("GPU-000", ["GPU-00000000"]), ("", [])]
)
def test_gpus_that_the_daemon_may_not_use_are_left_out(nvml, monkeypatch, visible, found):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [gpu["Id"] for gpu in detect_gpus()] == found


def test_the_policy_has_the_last_word(nvml):
    assert "GPUs" not in slot_with(STARTD_DETECT_GPUS="")
    assert slot_with(STARTD_DETECT_GPUS="", MACHINE_RESOURCE_INVENTORY_GPUs="discover")["GPUs"] == 2
    assert slot_with(MACHINE_RESOURCE_GPUs="GPU-11111111")["GPUs_GlobalMemoryMb"] == 81920


def test_a_machine_without_the_driver_has_no_gpus_and_no_warning(monkeypatch, caplog):
    monkeypatch.setattr(pynvml, "nvmlInit", failing(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND))
    assert (detect_gpus(), caplog.text) == ((), "")
