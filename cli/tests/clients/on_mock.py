"""Uses what the mock offers through pyopencl, and prints what came of each part."""

import numpy
import pyopencl as cl

device = cl.get_platforms()[0].get_devices()[0]
print(device.name, device.max_compute_units, device.compute_capability_major_nv)
context = cl.Context([device])
queue = cl.CommandQueue(context)
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=numpy.arange(4, dtype=numpy.int32))
mapped, _ = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.WRITE, 0, (4,), numpy.int32)
mapped[0] = 9
mapped.base.release(queue)

# The second build comes from pyopencl's cache of binaries, where it keeps one.
for _ in range(2):
    program = cl.Program(context, "kernel void clear(global int *a) { a[get_global_id(0)] = 0; }").build()
program.clear(queue, (4,), None, buffer).wait()
result = numpy.zeros(4, dtype=numpy.int32)
cl.enqueue_copy(queue, result, buffer)
print(result)

try:
    cl.Buffer(context, 0, device.max_mem_alloc_size + 1)
except cl.LogicError as error:
    print(cl.status_code.to_string(error.code))
