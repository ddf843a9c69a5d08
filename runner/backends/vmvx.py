"""VMVX, the bytecode that IREE's virtual machine interprets on any CPU."""

from runner.backends.backend import Backend, Needs, PipelineNames, local_device_flags

VMVX = Backend(
    name="vmvx",
    is_default=False,
    default_architecture="",
    architectures=(),
    refuses_other_architectures=True,
    compiler_flags=lambda _architecture, version: local_device_flags("vmvx", version),
    read_needs=lambda _: Needs("vmvx"),
    instruction_set_of=lambda _: None,
    lacks_types=lambda _: ("f16", "bf16"),
    refusal_of_type=r"failed to legalize operation 'arith\..*\bb?f16\b",
    pipeline_names=PipelineNames("", old_prefixes=("VMVX",)),
    drivers=("local-task", "local-sync"),
    gpus=None,
    most_multiply_adds=2**18,
    misfit=lambda _device, _needs: "",
)
