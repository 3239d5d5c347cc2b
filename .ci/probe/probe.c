/* A user's program, built against an installation. It prints a report that only our loader can give. */
#define CL_TARGET_OPENCL_VERSION 110
#include <CL/cl.h>
#include <clicd.h>
#include <stdio.h>

int main(void) {
  static char text[1 << 16];
  clGetLoaderReportCLICD_fn report = (clGetLoaderReportCLICD_fn)clGetExtensionFunctionAddress(CLICD_REPORT_FUNCTION);
  if (!report || report(CLICD_REPORT_TEXT, sizeof text, text, NULL) != CL_SUCCESS) return 1;
  printf("clicd answered:\n%s", text);
  return 0;
}
