"""A CUDA device for machines that have none.

    with emulated_cuda() as gpu:
        torch.ones(3, device="cuda") + torch.ones(3)  # fails, as it would on a GPU

All backend is the CPU's. The emulation remembers which storages are meant to be on the GPU,
and refuses what CUDA refuses: mixed devices, NumPy views, CPU generators, and the gradient of a
recurrent layer in evaluation mode. It knows nothing of kernels, rounding, speed or memory, and of a
backward pass it sees only what is written in Python.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from unittest.mock import patch
from weakref import WeakSet

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

GPU, HOST = torch.device("cuda", 0), torch.device("cpu")

_PLACE_ATTRIBUTES = {"device": GPU, "is_cuda": True, "is_cpu": False}
_CONVERSIONS = {"as_tensor", "asarray", "tensor", "new_tensor"}
# Their result is where their first argument is, wherever the others are.
_ACROSS_DEVICES = {
    "copy_",
    "expand_as",
    "reshape_as",
    "view_as",
    "_has_compatible_shallow_copy_type",
}
_RECURRENT = {"lstm", "gru", "rnn_relu", "rnn_tanh"}


class EmulatedGpu(TorchFunctionMode):
    """Sees every call of torch in this thread."""

    def __init__(self):
        super().__init__()
        self.free_bytes, self.total_bytes = 60 << 30, 80 << 30
        self.downloads = []  # the number of values in each copy to the host
        self.seeds = []  # given to this GPU
        self._storages = WeakSet()
        self._loss_is_here = False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("device", "_parse_to") or (name == "__set__" and _owner(function) == "data"):
            return function(*args, **kwargs)
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._transfer(name, function, args, kwargs)

        inputs = _tensors((args, kwargs))
        asked = kwargs.get("device")
        on_gpu = any(map(self._holds, inputs)) if asked is None else _names_gpu(asked)
        if name in ("backward", "grad"):
            self._loss_is_here = on_gpu
        if on_gpu and kwargs.get("generator"):
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        if asked is not None or name in _CONVERSIONS:
            result = function(*args, **tree_map(_really, kwargs))
            if name in _CONVERSIONS:  # which may share memory with their argument
                return self._placed(result, on_gpu)
            return self._claim(result) if on_gpu else result
        if not on_gpu:
            return function(*args, **kwargs)

        if name in _ACROSS_DEVICES:
            return function(*args, **kwargs)
        self._require_legal(name, args, inputs)
        if name == "tolist":
            self.downloads.append(args[0].numel())
        result = function(*args, **kwargs)
        if name in _RECURRENT:
            _imitate_cudnn(args, result)
        is_in_place = name.endswith("_") and not name.endswith("__")
        if is_in_place and not self._holds(inputs[0]):
            raise RuntimeError(f"{name}: Expected all tensors to be on the same device")
        return self._claim(result)

    def watching(self, backward):
        """A custom function's backward pass, which autograd would call behind this mode's back."""

        def watched(context, *gradients):
            if self._loss_is_here:
                self._claim(gradients)
            with self:
                return backward(context, *gradients)

        return watched

    def _attribute(self, getter, tensor):
        if not self._holds(tensor):
            return getter(tensor)
        if _owner(getter) in _PLACE_ATTRIBUTES:
            return _PLACE_ATTRIBUTES[_owner(getter)]
        return self._claim(getter(tensor))  # such as `grad`, which autograd made unseen

    def _transfer(self, name, function, args, kwargs):
        tensor, *options = args
        if name in ("cpu", "cuda"):
            return self._placed(tensor, name == "cuda")
        was = to_gpu = self._holds(tensor)
        for option in *options, *kwargs.values():
            if isinstance(option, Tensor):
                to_gpu = self._holds(option)
            elif isinstance(option, str | torch.device):
                to_gpu = _names_gpu(option)
        converted = function(*map(_really, args), **tree_map(_really, kwargs))
        return self._placed(self._claim(converted) if was else converted, to_gpu)

    def _placed(self, tensor, on_gpu):
        """The tensor if it is there already, and otherwise a copy."""
        if self._holds(tensor) == on_gpu:
            return tensor
        if on_gpu:
            return self._claim(tensor.clone())
        self.downloads.append(tensor.numel())
        return tensor.clone()

    def _require_legal(self, name, args, inputs):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in ("__getitem__", "__setitem__"):
            indices = _tensors(args[1])
            if not self._holds(args[0]) and any(map(self._holds, indices)):
                raise RuntimeError("indices should be either on cpu or on the same device")
            # Indices may be on the host, and assigning to a slice is a copy.
            inputs = [args[0], *_tensors(args[2:])] if indices else []
        if any(tensor.dim() and not self._holds(tensor) for tensor in inputs):
            raise RuntimeError(f"{name}: Expected all tensors to be on the same device")

    def _holds(self, tensor):
        return _storage(tensor) in self._storages

    def _claim(self, result):
        self._storages.update(map(_storage, _tensors(result)))
        return result


@contextmanager
def emulated_cuda():
    """One of several GPUs, of which a program has no business with the others."""
    gpu = EmulatedGpu()

    def all_gpus(*_):
        raise AssertionError("this touches every GPU of the machine")

    def rng_state(device="cuda"):
        if device if isinstance(device, int) else torch.device(device).index:
            all_gpus()
        return torch.zeros(1, dtype=torch.uint8)

    replacements = {
        "torch.cuda.is_available": lambda: True,
        "torch.cuda.is_bf16_supported": lambda including_emulation=True: False,
        "torch.cuda.device_count": lambda: 2,
        "torch.cuda.device": lambda device: nullcontext(),
        "torch.cuda.get_device_name": lambda device=None: "emulated GPU",
        "torch.cuda.is_current_stream_capturing": lambda: False,
        "torch.cuda.mem_get_info": lambda device=None: (gpu.free_bytes, gpu.total_bytes),
        "torch.cuda.memory_allocated": lambda device=None: 0,
        "torch.cuda.memory_reserved": lambda device=None: 0,
        "torch.cuda.max_memory_allocated": lambda device=None: 0,
        "torch.cuda.reset_peak_memory_stats": lambda device=None: None,
        "torch.cuda.manual_seed": gpu.seeds.append,
        "torch.cuda.manual_seed_all": all_gpus,
        "torch.cuda.get_rng_state": rng_state,
        "torch.cuda.set_rng_state": lambda state, device="cuda": rng_state(device),
        "torch.accelerator.current_accelerator": lambda check_available=False: None,
        "torch.autograd.function.BackwardCFunction.apply": gpu.watching(BackwardCFunction.apply),
        "torch.backends.cudnn.is_acceptable": lambda tensor: False,
    }
    with ExitStack() as stack:
        for target, replacement in replacements.items():
            stack.enter_context(patch(target, replacement))
        yield stack.enter_context(gpu)


def _imitate_cudnn(args, outputs):
    def refuse(gradient):
        raise RuntimeError("cudnn RNN backward can only be called in training mode")

    is_packed = isinstance(args[3], list | tuple)  # then the batch sizes precede the state
    if not args[7 if is_packed else 6]:
        for output in outputs:
            if output.requires_grad:
                output.register_hook(refuse)


def _tensors(nested):
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, Tensor)]


def _storage(tensor):
    if tensor.layout == torch.sparse_csr:
        return tensor.values().untyped_storage()
    return (tensor._values() if tensor.is_sparse else tensor).untyped_storage()


def _owner(accessor):
    """The name of the attribute that this `__get__` or `__set__` belongs to."""
    return getattr(accessor.__self__, "__name__", "")


def _names_gpu(value):
    return isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"


def _really(value):
    return HOST if _names_gpu(value) else value
