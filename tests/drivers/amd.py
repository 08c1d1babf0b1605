"""Compiles SPIR-V for a Radeon RX 6800 with Mesa's RADV driver, which needs no card. wgpu cannot open such a device.

Arguments are SPIR-V files. For each, it prints the compiler's statistics as a line of JSON.
"""

import json
import os
import sys
import tempfile
from array import array
from pathlib import Path

os.environ.update(RADV_FORCE_FAMILY="navi21", MESA_SHADER_CACHE_DISABLE="true", XDG_RUNTIME_DIR=tempfile.gettempdir())

import vulkan as vk

MOST_BUFFERS = 64
HEADER_WORDS, OP_VARIABLE, OP_STORE, WORKGROUP = 5, 59, 62, 4


def open_device():
    application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 2, 0))
    instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
    cards = vk.vkEnumeratePhysicalDevices(instance)
    radeon = [each for each in cards if "NAVI21" in vk.vkGetPhysicalDeviceProperties(each).deviceName]
    if not radeon:
        sys.exit("Mesa's RADV driver is not installed (on Debian: mesa-vulkan-drivers)")
    request = vk.VkDeviceCreateInfo(
        pNext=vk.VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR(pipelineExecutableInfo=True),
        pQueueCreateInfos=[vk.VkDeviceQueueCreateInfo(pQueuePriorities=[1.0])],
        ppEnabledExtensionNames=["VK_KHR_pipeline_executable_properties"],
        pEnabledFeatures=vk.VkPhysicalDeviceFeatures(robustBufferAccess=True, shaderInt64=True, shaderFloat64=True),
    )
    return vk.vkCreateDevice(radeon[0], request, None)


def layout_of(device):
    kinds = [vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, *[vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER] * MOST_BUFFERS]
    bindings = [
        vk.VkDescriptorSetLayoutBinding(slot, kind, 1, vk.VK_SHADER_STAGE_COMPUTE_BIT)
        for slot, kind in enumerate(kinds)
    ]
    group = vk.vkCreateDescriptorSetLayout(device, vk.VkDescriptorSetLayoutCreateInfo(pBindings=bindings), None)
    return vk.vkCreatePipelineLayout(device, vk.VkPipelineLayoutCreateInfo(pSetLayouts=[group]), None)


def without_clearing(code):
    """naga's command clears workgroup memory word by word, which wgpu does not, and which takes seconds to compile."""
    words, shared, at = array("I", code), set(), HEADER_WORDS
    while at < len(words):
        length, op = divmod(words[at], 1 << 16)
        if op == OP_VARIABLE and words[at + 3] == WORKGROUP:
            shared.add(words[at + 2])
        if op == OP_STORE and words[at + 1] in shared:
            del words[at : at + length]
        else:
            at += length
    return words.tobytes()


def statistics(device, layout, code):
    module = vk.vkCreateShaderModule(device, vk.VkShaderModuleCreateInfo(codeSize=len(code), pCode=code), None)
    stage = vk.VkPipelineShaderStageCreateInfo(stage=vk.VK_SHADER_STAGE_COMPUTE_BIT, module=module, pName="main")
    request = vk.VkComputePipelineCreateInfo(
        flags=vk.VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR, stage=stage, layout=layout
    )
    (pipeline,) = vk.vkCreateComputePipelines(device, None, 1, [request], None)
    ask = vk.vkGetDeviceProcAddr(device, "vkGetPipelineExecutableStatisticsKHR")
    found = ask(device, vk.VkPipelineExecutableInfoKHR(pipeline=pipeline))
    return {each.name: each.value.u64 for each in found}


if __name__ == "__main__":
    device = open_device()
    layout = layout_of(device)
    for path in sys.argv[1:]:
        print(json.dumps(statistics(device, layout, without_clearing(Path(path).read_bytes()))), flush=True)
