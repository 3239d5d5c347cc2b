"""Doubles an array with pyopencl, and says whether the process holds a renamed loader, as the wheel's does."""

from pathlib import Path

import numpy
import pyopencl
import pyopencl.array

context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices())
numbers = pyopencl.array.to_device(pyopencl.CommandQueue(context), numpy.arange(4, dtype=numpy.int32))
print((numbers + numbers).get())
print("bundled" if "libOpenCL-" in Path("/proc/self/maps").read_text() else "plain")
