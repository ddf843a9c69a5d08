"""Asks the Vulkan loader what its devices are, since IREE's runtime gives little more than names.

Fields are read at their byte offsets in the structs of `vulkan_core.h`, for a 64-bit host.
"""

import ctypes
import itertools
import struct

from runner.backends.backend import Device
from runner.backends.drivers import NoDevice, load_driver

# Of `VkStructureType`.
_APPLICATION_INFO = 0
_INSTANCE_CREATE_INFO = 1
_FEATURES = 1000059000
_PROPERTIES = 1000059001
_ID_PROPERTIES = 1000071004
_FLOAT16_INT8_FEATURES = 1000082000
_SUBGROUP_PROPERTIES = 1000094000
_SUBGROUP_SIZE_CONTROL_PROPERTIES = 1000225000

# Offsets.
_BODY = 16  # Every struct starts with its type and a pointer to the next.
_API_VERSION = 44
_APPLICATION_POINTER = 24
_VENDOR = _BODY + 8  # Then the device's number, its type and its name.
_MAX_STORAGE_BUFFER_RANGE = _BODY + 296 + 28
_SHADER_FLOAT64 = _BODY + 4 * 39  # Then shaderInt64 and shaderInt16.

_VULKAN_1_3 = 1 << 22 | 3 << 12
_ERROR_INCOMPATIBLE_DRIVER = -9
_DEVICE_TYPE_INTEGRATED = 1
_DEVICE_TYPE_CPU = 4
_VENDORS = {0x10DE: "nvidia", 0x1002: "amd", 0x10005: "mesa"}
_MOST_DEVICES = 64
_MOST_EXTENSIONS = 1024
_EXTENSION_BYTES = 260


def probe() -> list[Device]:
    vulkan = load_driver(["libvulkan.so.1"], if_absent="Vulkan is not installed")
    (application,) = _chain(_APPLICATION_INFO)
    (request,) = _chain(_INSTANCE_CREATE_INFO)
    struct.pack_into("I", application, _API_VERSION, _VULKAN_1_3)
    struct.pack_into("P", request, _APPLICATION_POINTER, ctypes.addressof(application))
    instance = ctypes.c_void_p()
    status = vulkan.vkCreateInstance(request, None, ctypes.byref(instance))
    if status == _ERROR_INCOMPATIBLE_DRIVER:
        raise NoDevice("no driver is installed for one")
    if status:
        raise NoDevice(f"its driver is installed, but does not start (error {status})")
    count, handles = ctypes.c_uint32(_MOST_DEVICES), (ctypes.c_void_p * _MOST_DEVICES)()
    if vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles) < 0:
        return []
    return [_device(vulkan, ctypes.c_void_p(handle)) for handle in handles[: count.value]]


def _chain(*structure_types: int) -> list["ctypes.Array[ctypes.c_char]"]:
    """Zeroed structs, each pointing to the next."""
    structs = [ctypes.create_string_buffer(2048) for _ in structure_types]
    for structure_type, each, following in itertools.zip_longest(structure_types, structs, structs[1:]):
        struct.pack_into("IP", each, 0, structure_type, ctypes.addressof(following) if following else 0)
    return structs


def _device(vulkan: ctypes.CDLL, handle: ctypes.c_void_p) -> Device:
    general, identity, subgroup, size_control = _chain(
        _PROPERTIES, _ID_PROPERTIES, _SUBGROUP_PROPERTIES, _SUBGROUP_SIZE_CONTROL_PROPERTIES
    )
    vulkan.vkGetPhysicalDeviceProperties2(handle, general)
    vendor, _, device_type, name = struct.unpack_from("III256s", general, _VENDOR)
    (largest_buffer,) = struct.unpack_from("I", general, _MAX_STORAGE_BUFFER_RANGE)
    (uuid,) = struct.unpack_from("16s", identity, _BODY)
    (usual_size,) = struct.unpack_from("I", subgroup, _BODY)
    least, most = struct.unpack_from("II", size_control, _BODY)
    other_sizes = [size for size in (1, 2, 4, 8, 16, 32, 64, 128) if least <= size <= most and size != usual_size]
    return Device(
        name=name.rstrip(b"\0").decode(errors="replace"),
        architecture=_VENDORS.get(vendor, "other"),
        uuid=uuid.hex(),
        features=_features(vulkan, handle),
        subgroup_sizes=(usual_size, *other_sizes),
        largest_buffer=largest_buffer,
        is_software=device_type == _DEVICE_TYPE_CPU,
        is_integrated=device_type == _DEVICE_TYPE_INTEGRATED,
    )


def _features(vulkan: ctypes.CDLL, handle: ctypes.c_void_p) -> tuple[str, ...]:
    """Under the names that IREE's targets use."""
    basic, small_types = _chain(_FEATURES, _FLOAT16_INT8_FEATURES)
    vulkan.vkGetPhysicalDeviceFeatures2(handle, basic)
    fp64, int64, int16 = struct.unpack_from("III", basic, _SHADER_FLOAT64)
    fp16, int8 = struct.unpack_from("II", small_types, _BODY)
    extensions = ctypes.create_string_buffer(_EXTENSION_BYTES * _MOST_EXTENSIONS)
    vulkan.vkEnumerateDeviceExtensionProperties(
        handle, None, ctypes.byref(ctypes.c_uint32(_MOST_EXTENSIONS)), extensions
    )
    matrix = b"VK_KHR_cooperative_matrix\0" in extensions.raw
    optional = {"fp64": fp64, "int64": int64, "int16": int16, "fp16": fp16, "int8": int8, "matrix": matrix}
    return "fp32", "int32", *(name for name, is_present in optional.items() if is_present)
