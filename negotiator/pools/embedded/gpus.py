"""Finds this machine's NVIDIA GPUs through NVML, and describes them as `condor_gpu_discovery` does."""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress

import pynvml

from classads.ad import ClassAd

_SHORT_UUID = len("GPU-01234567")

_log = logging.getLogger(__name__)


def detect_gpus() -> tuple[ClassAd, ...]:
    """An ad of properties for each GPU that `CUDA_VISIBLE_DEVICES` lets this process use."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        if error.value not in (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED):
            _log.warning("No GPU is offered, as NVML cannot start: %s", error)
        return ()
    try:
        return tuple(_visible_gpus())
    finally:
        pynvml.nvmlShutdown()


def _visible_gpus() -> Iterator[ClassAd]:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    wanted = None if listed is None else listed.replace(",", " ").split()
    for index in range(pynvml.nvmlDeviceGetCount()):
        try:
            device = pynvml.nvmlDeviceGetHandleByIndex(index)
            uuid = pynvml.nvmlDeviceGetUUID(device)
            if wanted is not None and not any(name == str(index) or uuid.startswith(name) for name in wanted):
                continue
            if _is_divided(device):
                _log.warning("GPU %d is in MIG mode: list its instances in MACHINE_RESOURCE_GPUs", index)
            else:
                yield _properties(device, uuid)
        except pynvml.NVMLError as error:
            _log.warning("GPU %d is not offered: %s", index, error)


def _is_divided(device: object) -> bool:
    with suppress(pynvml.NVMLError):  # most GPUs have no such mode
        return bool(pynvml.nvmlDeviceGetMigMode(device)[0] == pynvml.NVML_DEVICE_MIG_ENABLE)
    return False


def _properties(device: object, uuid: str) -> ClassAd:
    major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(device)
    cuda = pynvml.nvmlSystemGetCudaDriverVersion()
    properties = {
        "Id": uuid[:_SHORT_UUID],
        "DeviceName": pynvml.nvmlDeviceGetName(device),
        "DeviceUuid": uuid.removeprefix("GPU-"),
        "Capability": float(f"{major}.{minor}"),
        "GlobalMemoryMb": pynvml.nvmlDeviceGetMemoryInfo(device).total // 2**20,
        "DriverVersion": float(f"{cuda // 1000}.{cuda % 100}"),
        "MaxSupportedVersion": cuda,
    }
    with suppress(pynvml.NVMLError):
        properties["ECCEnabled"] = bool(pynvml.nvmlDeviceGetEccMode(device)[0])
    return ClassAd(properties)
