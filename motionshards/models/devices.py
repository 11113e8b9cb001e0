"""Which devices --device means on this machine."""

from motionshards.errors import UsageError


def local_devices(device: str) -> list[str]:
    """`cpu`, or each `cuda:N` that `device` stands for. No GPU memory is taken."""
    if device == "cpu":
        return ["cpu"]
    try:
        import torch
    except ImportError as error:
        raise UsageError(f"--device {device} needs torch: pip install 'motionshards[torch]'") from error
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if not gpus:
        raise UsageError(
            f"--device {device}: torch {torch.__version__} finds no GPU on this machine. Check the NVIDIA "
            "driver and CUDA_VISIBLE_DEVICES, or use --device cpu or --preset cpu"
        )
    if device != "cuda" and device not in gpus:
        raise UsageError(f"--device {device}: this machine has only {', '.join(gpus)}")
    return gpus if device == "cuda" else [device]
