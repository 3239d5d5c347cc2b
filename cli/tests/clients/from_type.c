/* Squares four numbers in a context made from a device type and a platform property. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>

int main(void) {
  cl_platform_id platform;
  cl_device_id device;
  cl_int numbers[] = {1, 2, 3, 4}, code = clGetPlatformIDs(1, &platform, NULL);
  const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
  const char *source = "kernel void square(global int *n) { n[get_global_id(0)] *= n[get_global_id(0)]; }";
  const size_t length = 4;

  cl_context context = clCreateContextFromType(properties, CL_DEVICE_TYPE_CPU, NULL, NULL, NULL);
  code |= clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof numbers, numbers, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  code |= clBuildProgram(program, 1, &device, "", NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "square", NULL);
  code |= clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
  code |= clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &length, NULL, 0, NULL, NULL);
  code |= clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof numbers, numbers, 0, NULL, NULL);
  printf("%d %d %d %d\n", numbers[0], numbers[1], numbers[2], numbers[3]);
  return code != CL_SUCCESS;
}
