// On the C++ bindings: a global object sets OpenCL up before `main`, and releases it afterwards.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 300
#include <CL/opencl.hpp>

#include <iostream>

static cl::Context gpu_or_cpu() {
  try {
    return cl::Context(CL_DEVICE_TYPE_GPU);
  } catch (const cl::Error &error) {
    if (error.err() != CL_DEVICE_NOT_FOUND) throw;
    std::cout << "no GPU\n";
    return cl::Context(CL_DEVICE_TYPE_CPU);
  }
}

static struct Engine {
  cl::Context context = gpu_or_cpu();
  cl::CommandQueue queue{context};
  cl::Program program{context, "kernel void triple(global int *n) { n[get_global_id(0)] *= 3; }", true};

  Engine() {
    try {
      cl::Program(context, "kernel void broken() { undeclared_name = 1; }").build();
    } catch (const cl::BuildError &error) {
      bool is_named = error.getBuildLog().at(0).second.find("undeclared_name") != std::string::npos;
      std::cout << (is_named ? "the log names the mistake\n" : "the log is useless\n");
    }
  }
} engine;

int main() {
  std::vector<int> numbers{5, 7};
  cl::Buffer buffer(engine.queue, numbers.begin(), numbers.end(), false);
  cl::KernelFunctor<cl::Buffer>(engine.program, "triple")(cl::EnqueueArgs(engine.queue, numbers.size()), buffer).wait();
  cl::copy(engine.queue, buffer, numbers.begin(), numbers.end());
  std::cout << numbers[0] << " " << numbers[1] << "\n";
}
