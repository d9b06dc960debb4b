"""A small array library that has nothing but DLPack, on the host and on a GPU, written with ctypes."""

import ctypes as c
import functools

import numpy as np

CPU, CUDA = 1, 2
CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}


class Tensor(c.Structure):
    _fields_ = [
        ("data", c.c_size_t),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    ]

    def dtype(self):
        kind = next(kind for kind, code in CODES.items() if code == self.code)
        return np.dtype(f"{kind}{self.bits // 8}")


Deleter = c.CFUNCTYPE(None, c.c_size_t)


class Managed(c.Structure):
    _fields_ = [
        ("version", c.c_uint32 * 2),
        ("context", c.c_void_p),
        ("deleter", Deleter),
        ("flags", c.c_uint64),
        ("tensor", Tensor),
    ]


class Legacy(c.Structure):
    _fields_ = [("tensor", Tensor), ("context", c.c_void_p), ("deleter", Deleter)]


new_capsule = c.PYFUNCTYPE(c.py_object, c.c_size_t, c.c_char_p, Deleter)(("PyCapsule_New", c.pythonapi))
is_named = c.PYFUNCTYPE(c.c_int, c.c_size_t, c.c_char_p)(("PyCapsule_IsValid", c.pythonapi))
contents = c.PYFUNCTYPE(c.c_size_t, c.c_size_t, c.c_char_p)(("PyCapsule_GetPointer", c.pythonapi))
rename = c.PYFUNCTYPE(c.c_int, c.py_object, c.c_char_p)(("PyCapsule_SetName", c.pythonapi))
VERSIONED, LEGACY, USED, EXCHANGE = (
    b"dltensor_versioned",
    b"dltensor",
    b"used_dltensor_versioned",
    b"dlpack_exchange_api",
)

# Each tensor that is lent and not yet deleted, by its address, with its array.
loans = {}
delete = Deleter(lambda address: loans.pop(address) and None)


@Deleter
def destroy(capsule):
    for name in (VERSIONED, LEGACY):
        if is_named(capsule, name):
            del loans[contents(capsule, name)]


@functools.cache
def driver():
    try:
        library = c.CDLL("libcuda.so")
    except OSError:
        library = c.CDLL("libcuda.so.1")
    assert library.cuInit(0) == 0
    return library


def cu(name, *args):
    """Calls the driver. Integers are passed as 64 bits."""
    assert getattr(driver(), name)(*[c.c_uint64(it) if isinstance(it, int) else it for it in args]) == 0, name


def cu_new(name, *args):
    """Calls a function whose first argument receives a handle."""
    handle = c.c_uint64()
    cu(name, c.byref(handle), *args)
    return handle.value


def use_device(number):
    cu("cuCtxSetCurrent", cu_new("cuDevicePrimaryCtxRetain", number))


def new_stream():
    """One that is not ordered with the default stream."""
    return cu_new("cuStreamCreate", 1)


class State:
    stream = 0


class Array:
    """It has `__dlpack__`. Its work on a GPU is queued on `State.stream`, and never waited for until `numpy`."""

    version, flags = 1, 0

    def __init__(self, shape, dtype, device=(CPU, 0), address=None):
        self.shape, self.dtype, self.device = tuple(shape), np.dtype(dtype), tuple(device)
        self.host = np.zeros(self.shape, dtype)
        # Strides count elements, and None stands for row-major order.
        self.strides, self.byte_offset = None, 0
        if address is None and self.device[0] == CUDA:
            address = cu_new("cuMemAlloc_v2", max(self.host.nbytes, 1))
        self.address = self.host.ctypes.data if address is None else address

    @classmethod
    def of(cls, values, device=(CPU, 0)):
        array = cls(values.shape, values.dtype, device)
        array.host[...] = values
        if device[0] == CUDA:
            cu("cuMemcpyHtoDAsync_v2", array.address, array.host.ctypes.data, values.nbytes, State.stream)
        return array

    def numpy(self):
        values = np.empty(self.shape, self.dtype)
        if self.device[0] == CUDA:
            cu("cuMemcpyDtoHAsync_v2", values.ctypes.data, self.address, values.nbytes, State.stream)
            cu("cuStreamSynchronize", State.stream)
        else:
            c.memmove(values.ctypes.data, self.address, values.nbytes)
        return values

    def lend(self, structure):
        rank = len(self.shape)
        strides = None if self.strides is None else (c.c_int64 * rank)(*self.strides)
        kind = CODES[self.dtype.kind], 8 * self.dtype.itemsize, 1
        tensor = Tensor(self.address, self.device, rank, *kind, (c.c_int64 * rank)(*self.shape), strides)
        tensor.byte_offset = self.byte_offset
        loan = structure(tensor=tensor, deleter=delete, version=(self.version, 0), flags=self.flags)
        loans[c.addressof(loan)] = loan, self
        return c.addressof(loan)

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, max_version=None):
        if self.device[0] == CUDA:
            event = cu_new("cuEventCreate", 0)
            cu("cuEventRecord", event, State.stream)
            cu("cuStreamWaitEvent", stream or 0, event, 0)
        return new_capsule(self.lend(Managed), VERSIONED, destroy)


class OldArray(Array):
    """It is from before DLPack 1.0."""

    def __dlpack__(self, *, stream=None):
        return new_capsule(self.lend(Legacy), LEGACY, destroy)


class Taken(Array):
    """Another library's array."""

    def __del__(self):
        Managed.from_address(self.loan).deleter(self.loan)


def from_dlpack(other):
    capsule = other.__dlpack__(stream=State.stream or None, max_version=(1, 0))
    loan = contents(id(capsule), VERSIONED)
    rename(capsule, USED)
    tensor = Managed.from_address(loan).tensor
    assert tuple(tensor.device) == other.__dlpack_device__()
    array = Taken(tensor.shape[: tensor.ndim], tensor.dtype(), tensor.device, tensor.data + tensor.byte_offset)
    array.loan = loan
    return array


Out = c.POINTER(c.c_size_t)
SetError = c.CFUNCTYPE(None, c.c_void_p, c.c_char_p, c.c_char_p)


@c.CFUNCTYPE(c.c_int, c.POINTER(Tensor), Out, c.c_void_p, SetError)
def allocate(prototype, out, context, set_error):
    like = prototype.contents
    if np.prod(like.shape[: like.ndim]) > 10**6:
        set_error(context, b"MemoryError", b"that is too large")
        return -1
    out[0] = FastArray(like.shape[: like.ndim], like.dtype(), like.device).lend(Managed)
    return 0


@c.CFUNCTYPE(c.c_int, c.py_object, Out)
def from_object(array, out):
    out[0] = array.lend(Managed)
    return 0


@c.CFUNCTYPE(c.c_int, c.c_size_t, Out)
def to_object(loan, out):
    _, array = loans.pop(loan)
    c.pythonapi.Py_IncRef(c.py_object(array))
    out[0] = id(array)
    return 0


@c.CFUNCTYPE(c.c_int, c.c_int32, c.c_int32, Out)
def current_stream(kind, number, out):
    out[0] = State.stream
    return 0


class ExchangeApi(c.Structure):
    _fields_ = [("version", c.c_uint32 * 2), ("previous", c.c_void_p), ("functions", c.c_void_p * 5)]


FUNCTIONS = [c.cast(it, c.c_void_p) for it in (allocate, from_object, to_object, None, current_stream)]
API = ExchangeApi((1, 3), None, tuple(FUNCTIONS))
FUTURE_API = ExchangeApi((2, 0), c.addressof(API))


class FastArray(Array):
    """It has the C exchange functions, behind those of a version that does not exist yet."""

    __dlpack_c_exchange_api__ = new_capsule(c.addressof(FUTURE_API), EXCHANGE, Deleter())
