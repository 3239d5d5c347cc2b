// Throws a C++ exception out of two callbacks that a driver makes at once, and prints what is caught.
extern "C" {
#include "opencl.h"
int clSetEventCallback(handle, int, void (*)(), void *);
}

static void raise() { throw 7; }

int main() {
  int caught = 0;
  try {
    clSetEventCallback(device_of(nullptr), 0, raise, nullptr);
  } catch (int number) {
    caught += number;
  }
  try {
    clCreateContextFromType(nullptr, TYPE_ALL, reinterpret_cast<void *>(raise), nullptr, nullptr);
  } catch (int number) {
    caught += number;
  }
  printf("%d\n", caught);
  prove_loader();
}
