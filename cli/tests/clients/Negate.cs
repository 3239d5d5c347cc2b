// Negates three numbers through P/Invoke. Mono opens "OpenCL" by name, as libOpenCL.so.
using System;
using System.Runtime.InteropServices;

static class Negate {
    const string Library = "OpenCL";
    delegate void Notify(string error, IntPtr details, UIntPtr size, IntPtr data);

    [DllImport(Library)] static extern int clGetPlatformIDs(uint room, [Out] IntPtr[] platforms, out uint count);
    [DllImport(Library)] static extern int clGetDeviceIDs(IntPtr platform, ulong type, uint room, out IntPtr device, IntPtr count);
    [DllImport(Library)] static extern IntPtr clCreateContext(IntPtr[] properties, uint count, ref IntPtr device, Notify notify, IntPtr data, out int code);
    [DllImport(Library)] static extern IntPtr clCreateCommandQueue(IntPtr context, IntPtr device, ulong properties, out int code);
    [DllImport(Library)] static extern IntPtr clCreateBuffer(IntPtr context, ulong flags, IntPtr size, int[] host, out int code);
    [DllImport(Library)] static extern IntPtr clCreateProgramWithSource(IntPtr context, uint count, string[] source, IntPtr lengths, out int code);
    [DllImport(Library)] static extern int clBuildProgram(IntPtr program, uint count, IntPtr devices, string options, IntPtr notify, IntPtr data);
    [DllImport(Library)] static extern IntPtr clCreateKernel(IntPtr program, string name, out int code);
    [DllImport(Library)] static extern int clSetKernelArg(IntPtr kernel, uint index, IntPtr size, ref IntPtr value);
    [DllImport(Library)] static extern int clEnqueueNDRangeKernel(IntPtr queue, IntPtr kernel, uint dimensions, IntPtr offset, ref IntPtr global, IntPtr local, uint waits, IntPtr list, IntPtr done);
    [DllImport(Library)] static extern int clEnqueueBarrier(IntPtr queue);
    [DllImport(Library)] static extern int clEnqueueReadBuffer(IntPtr queue, IntPtr buffer, uint block, IntPtr offset, IntPtr size, [Out] int[] host, uint waits, IntPtr list, IntPtr done);

    static readonly Notify OnError = (string error, IntPtr details, UIntPtr size, IntPtr data) => Console.Error.WriteLine(error);

    static void Check(int code) {
        if (code != 0) throw new InvalidOperationException("OpenCL error " + code);
    }

    static void Main() {
        const ulong AllDevices = 0xffffffff, CopyHostPointer = 1 << 5;
        IntPtr none = IntPtr.Zero, device;
        IntPtr[] platforms = new IntPtr[32];
        int[] numbers = { 1, 2, 3 };
        IntPtr length = (IntPtr)numbers.Length, bytes = (IntPtr)(numbers.Length * sizeof(int));
        string[] source = { "kernel void negate(global int *n) { n[get_global_id(0)] *= -1; }" };
        uint count;
        int code;

        Check(clGetPlatformIDs(32, platforms, out count));
        Check(clGetDeviceIDs(platforms[0], AllDevices, 1, out device, none));
        IntPtr context = clCreateContext(new IntPtr[] { (IntPtr)0x1084, platforms[0], none }, 1, ref device, OnError, none, out code);
        Check(code);
        IntPtr queue = clCreateCommandQueue(context, device, 0, out code);
        IntPtr buffer = clCreateBuffer(context, CopyHostPointer, bytes, numbers, out code);
        IntPtr program = clCreateProgramWithSource(context, 1, source, none, out code);
        Check(clBuildProgram(program, 0, none, "", none, none));
        IntPtr kernel = clCreateKernel(program, "negate", out code);
        Check(clSetKernelArg(kernel, 0, (IntPtr)IntPtr.Size, ref buffer));
        Check(clEnqueueNDRangeKernel(queue, kernel, 1, none, ref length, none, 0, none, none));
        Check(clEnqueueBarrier(queue));
        Check(clEnqueueReadBuffer(queue, buffer, 1, none, bytes, numbers, 0, none, none));
        Console.WriteLine("{0} platform: {1}", count, string.Join(" ", numbers));
    }
}
