// Adds two vectors on the platform whose name holds argv[1]. Prints the loader's name, then the sum of the results.
#define CL_TARGET_OPENCL_VERSION 120
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>

#include <iostream>
#include <numeric>
#include <string>
#include <vector>

static void check(cl_int code, const char *step) {
  if (code == CL_SUCCESS) return;
  std::cerr << step << " gave " << code << "\n";
  std::exit(1);
}

static cl_platform_id platform_named(const std::string &part) {
  cl_uint count = 0;
  check(clGetPlatformIDs(0, nullptr, &count), "counting platforms");
  std::vector<cl_platform_id> platforms(count);
  check(clGetPlatformIDs(count, platforms.data(), nullptr), "listing platforms");
  for (cl_platform_id platform : platforms) {
    char name[256];
    check(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, nullptr), "the platform's name");
    if (std::string(name).find(part) != std::string::npos) return platform;
  }
  check(CL_INVALID_PLATFORM, "the search by name");
  return nullptr;
}

int main(int, char **argv) {
  cl_platform_id platform = platform_named(argv[1]);
  char loader[100];
  void *info = clGetExtensionFunctionAddress("clGetICDLoaderInfoOCLICD");
  check(reinterpret_cast<cl_int (*)(cl_uint, size_t, void *, size_t *)>(info)(3, sizeof loader, loader, nullptr), "info");

  cl_int code;
  cl_device_id device;
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr), "listing devices");
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &code);
  check(code, "the context");
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &code);
  const char *source = "kernel void add(global int *a, global const int *b) { a[get_global_id(0)] += b[get_global_id(0)]; }";
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, &code);
  check(clBuildProgram(program, 0, nullptr, nullptr, nullptr, nullptr), "the build");
  cl_kernel kernel = clCreateKernel(program, "add", &code);

  std::vector<cl_int> numbers(1000);
  std::iota(numbers.begin(), numbers.end(), 1);
  const size_t length = numbers.size(), bytes = length * sizeof(cl_int);
  cl_mem buffers[2];
  for (cl_uint i = 0; i < 2; i++) {
    buffers[i] = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, &code);
    check(clEnqueueWriteBuffer(queue, buffers[i], CL_TRUE, 0, bytes, numbers.data(), 0, nullptr, nullptr), "a write");
    check(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]), "an argument");
  }
  check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &length, nullptr, 0, nullptr, nullptr), "the launch");
  check(clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, 0, bytes, numbers.data(), 0, nullptr, nullptr), "the read");
  std::cout << loader << "\n" << std::accumulate(numbers.begin(), numbers.end(), 0) << "\n";
}
