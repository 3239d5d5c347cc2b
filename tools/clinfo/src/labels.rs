//! What the labels of the plain output stand for, and those of AMD's tool.

use clicd_abi::*;
use clicd_profile::queries::CL_DEVICE_HALF_FP_CONFIG;

use Row::*;

#[derive(Clone, Copy)]
pub enum Row {
    Value(cl_uint),
    /// One line with a number for each of these.
    Numbers(&'static [cl_uint]),
    /// The bits of this query follow, each on a line with `Yes` or `No`.
    Bits(cl_uint),
    /// One name with its version on each line.
    Versions(cl_uint),
    /// AMD's tool and the oldest clinfo have a line for each axis of the largest work-group.
    Axis,
    AddressBitsAndByteOrder,
    ByteOrder,
    PlatformCount,
    DeviceCount,
    /// What follows repeats some names, and describes no device.
    End,
}

#[rustfmt::skip]
const PLAIN: &[(&str, Row)] = &[
    ("Number of platforms", PlatformCount),
    ("#PLATFORMS", PlatformCount),
    ("Number of devices", DeviceCount),
    ("#DEVICES", DeviceCount),
    ("NULL platform behavior", End),
    ("Platform Name", Value(CL_PLATFORM_NAME)),
    ("Platform Vendor", Value(CL_PLATFORM_VENDOR)),
    ("Platform Version", Value(CL_PLATFORM_VERSION)),
    ("Platform Numeric Version", Value(CL_PLATFORM_NUMERIC_VERSION)),
    ("Platform Profile", Value(CL_PLATFORM_PROFILE)),
    ("Platform Extensions", Value(CL_PLATFORM_EXTENSIONS)),
    ("Platform Extensions with Version", Versions(CL_PLATFORM_EXTENSIONS_WITH_VERSION)),
    ("Platform Extensions function suffix", Value(CL_PLATFORM_ICD_SUFFIX_KHR)),
    ("Platform Host timer resolution", Value(CL_PLATFORM_HOST_TIMER_RESOLUTION)),
    ("Device Name", Value(CL_DEVICE_NAME)),
    ("Device Vendor", Value(CL_DEVICE_VENDOR)),
    ("Device Vendor ID", Value(CL_DEVICE_VENDOR_ID)),
    ("Device Version", Value(CL_DEVICE_VERSION)),
    ("Device Numeric Version", Value(CL_DEVICE_NUMERIC_VERSION)),
    ("Driver Version", Value(CL_DRIVER_VERSION)),
    ("Device OpenCL C Version", Value(CL_DEVICE_OPENCL_C_VERSION)),
    ("Device OpenCL C all versions", Versions(CL_DEVICE_OPENCL_C_ALL_VERSIONS)),
    ("Device OpenCL C features", Versions(CL_DEVICE_OPENCL_C_FEATURES)),
    ("Latest conformance test passed", Value(CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED)),
    ("Latest comfornace test passed", Value(CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED)),
    ("Device Type", Value(CL_DEVICE_TYPE)),
    ("Device Profile", Value(CL_DEVICE_PROFILE)),
    ("Device Available", Value(CL_DEVICE_AVAILABLE)),
    ("Compiler Available", Value(CL_DEVICE_COMPILER_AVAILABLE)),
    ("Linker Available", Value(CL_DEVICE_LINKER_AVAILABLE)),
    ("Max compute units", Value(CL_DEVICE_MAX_COMPUTE_UNITS)),
    ("Max clock frequency", Value(CL_DEVICE_MAX_CLOCK_FREQUENCY)),
    ("Max number of sub-devices", Value(CL_DEVICE_PARTITION_MAX_SUB_DEVICES)),
    ("Supported partition types", Value(CL_DEVICE_PARTITION_PROPERTIES)),
    ("Supported affinity domains", Value(CL_DEVICE_PARTITION_AFFINITY_DOMAIN)),
    ("Max work item dimensions", Value(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS)),
    ("Max work item sizes", Value(CL_DEVICE_MAX_WORK_ITEM_SIZES)),
    ("Max work group size", Value(CL_DEVICE_MAX_WORK_GROUP_SIZE)),
    ("Preferred work group size multiple (device)", Value(CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)),
    ("Max sub-groups per work group", Value(CL_DEVICE_MAX_NUM_SUB_GROUPS)),
    ("char", Numbers(&[CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR, CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR])),
    ("short", Numbers(&[CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT, CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT])),
    ("int", Numbers(&[CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT, CL_DEVICE_NATIVE_VECTOR_WIDTH_INT])),
    ("long", Numbers(&[CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG, CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG])),
    ("half", Numbers(&[CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF, CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF])),
    ("float", Numbers(&[CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT])),
    ("double", Numbers(&[CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE, CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE])),
    ("Half-precision Floating-point support", Bits(CL_DEVICE_HALF_FP_CONFIG)),
    ("Single-precision Floating-point support", Bits(CL_DEVICE_SINGLE_FP_CONFIG)),
    ("Double-precision Floating-point support", Bits(CL_DEVICE_DOUBLE_FP_CONFIG)),
    ("Address bits", AddressBitsAndByteOrder),
    ("Global memory size", Value(CL_DEVICE_GLOBAL_MEM_SIZE)),
    ("Error Correction support", Value(CL_DEVICE_ERROR_CORRECTION_SUPPORT)),
    ("Max memory allocation", Value(CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
    ("Unified memory for Host and Device", Value(CL_DEVICE_HOST_UNIFIED_MEMORY)),
    ("Shared Virtual Memory (SVM) capabilities", Bits(CL_DEVICE_SVM_CAPABILITIES)),
    ("Minimum alignment for any data type", Value(CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE)),
    ("Alignment of base address", Value(CL_DEVICE_MEM_BASE_ADDR_ALIGN)),
    ("SVM", Value(CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT)),
    ("Global", Value(CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT)),
    ("Local", Value(CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT)),
    ("Atomic memory capabilities", Value(CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES)),
    ("Atomic fence capabilities", Value(CL_DEVICE_ATOMIC_FENCE_CAPABILITIES)),
    ("Max size for global variable", Value(CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE)),
    ("Preferred total size of global vars", Value(CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE)),
    ("Global Memory cache type", Value(CL_DEVICE_GLOBAL_MEM_CACHE_TYPE)),
    ("Global Memory cache size", Value(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE)),
    ("Global Memory cache line", Value(CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE)),
    ("Global Memory cache line size", Value(CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE)),
    ("Image support", Value(CL_DEVICE_IMAGE_SUPPORT)),
    ("Max number of samplers per kernel", Value(CL_DEVICE_MAX_SAMPLERS)),
    ("Max size for 1D images from buffer", Value(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE)),
    ("Max 1D or 2D image array size", Value(CL_DEVICE_IMAGE_MAX_ARRAY_SIZE)),
    ("Base address alignment for 2D image buffers", Value(CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT)),
    ("Pitch alignment for 2D image buffers", Value(CL_DEVICE_IMAGE_PITCH_ALIGNMENT)),
    ("Max 2D image size", Numbers(&[CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE2D_MAX_HEIGHT])),
    ("Max 3D image size", Numbers(&[CL_DEVICE_IMAGE3D_MAX_WIDTH, CL_DEVICE_IMAGE3D_MAX_HEIGHT, CL_DEVICE_IMAGE3D_MAX_DEPTH])),
    ("Max number of read image args", Value(CL_DEVICE_MAX_READ_IMAGE_ARGS)),
    ("Max number of write image args", Value(CL_DEVICE_MAX_WRITE_IMAGE_ARGS)),
    ("Max number of read/write image args", Value(CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS)),
    ("Pipe support", Value(CL_DEVICE_PIPE_SUPPORT)),
    ("Max number of pipe args", Value(CL_DEVICE_MAX_PIPE_ARGS)),
    ("Max active pipe reservations", Value(CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS)),
    ("Max pipe packet size", Value(CL_DEVICE_PIPE_MAX_PACKET_SIZE)),
    ("Local memory type", Value(CL_DEVICE_LOCAL_MEM_TYPE)),
    ("Local memory size", Value(CL_DEVICE_LOCAL_MEM_SIZE)),
    ("Max number of constant args", Value(CL_DEVICE_MAX_CONSTANT_ARGS)),
    ("Max constant buffer size", Value(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)),
    ("Generic address space support", Value(CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT)),
    ("Max size of kernel argument", Value(CL_DEVICE_MAX_PARAMETER_SIZE)),
    ("Queue properties", Bits(CL_DEVICE_QUEUE_PROPERTIES)),
    ("Queue properties (on device)", Bits(CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES)),
    ("Device enqueue capabilities", Value(CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES)),
    ("Preferred size", Value(CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE)),
    ("Max size", Value(CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE)),
    ("Max queues on device", Value(CL_DEVICE_MAX_ON_DEVICE_QUEUES)),
    ("Max events on device", Value(CL_DEVICE_MAX_ON_DEVICE_EVENTS)),
    ("Prefer user sync for interop", Value(CL_DEVICE_PREFERRED_INTEROP_USER_SYNC)),
    ("Profiling timer resolution", Value(CL_DEVICE_PROFILING_TIMER_RESOLUTION)),
    ("Execution capabilities", Bits(CL_DEVICE_EXECUTION_CAPABILITIES)),
    ("Non-uniform work-groups", Value(CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT)),
    ("Work-group collective functions", Value(CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT)),
    ("Sub-group independent forward progress", Value(CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS)),
    ("IL version", Value(CL_DEVICE_IL_VERSION)),
    ("ILs with version", Versions(CL_DEVICE_ILS_WITH_VERSION)),
    ("printf() buffer size", Value(CL_DEVICE_PRINTF_BUFFER_SIZE)),
    ("Built-in kernels", Value(CL_DEVICE_BUILT_IN_KERNELS)),
    ("Built-in kernels with version", Versions(CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION)),
    ("Device Extensions", Value(CL_DEVICE_EXTENSIONS)),
    ("Device Extensions with Version", Versions(CL_DEVICE_EXTENSIONS_WITH_VERSION)),
];

/// What clinfo printed in 2014, where that was different.
#[rustfmt::skip]
const OF_OLD_VERSIONS: &[(&str, Row)] = &[
    ("Max work item size[0]", Axis),
    ("Max work item size[1]", Axis),
    ("Max work item size[2]", Axis),
    ("Max 1D image size", Value(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE)),
    ("Prefer user sync for interops", Value(CL_DEVICE_PREFERRED_INTEROP_USER_SYNC)),
    ("Device Built-in kernels", Value(CL_DEVICE_BUILT_IN_KERNELS)),
    ("Device Board Name", Value(0x4038)),
];

/// Only those that are not in the plain output too. A colon follows each.
#[rustfmt::skip]
const OF_AMDS_TOOL: &[(&str, Row)] = &[
    ("Name", Value(CL_DEVICE_NAME)),
    ("Vendor", Value(CL_DEVICE_VENDOR)),
    ("Vendor ID", Value(CL_DEVICE_VENDOR_ID)),
    ("Version", Value(CL_DEVICE_VERSION)),
    ("Profile", Value(CL_DEVICE_PROFILE)),
    ("Extensions", Value(CL_DEVICE_EXTENSIONS)),
    ("Available", Value(CL_DEVICE_AVAILABLE)),
    ("Max work items dimensions", Value(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS)),
    ("Max work items[0]", Axis),
    ("Max work items[1]", Axis),
    ("Max work items[2]", Axis),
    ("Preferred vector width char", Value(CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR)),
    ("Preferred vector width short", Value(CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT)),
    ("Preferred vector width int", Value(CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT)),
    ("Preferred vector width long", Value(CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG)),
    ("Preferred vector width float", Value(CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT)),
    ("Preferred vector width double", Value(CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE)),
    ("Native vector width char", Value(CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR)),
    ("Native vector width short", Value(CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT)),
    ("Native vector width int", Value(CL_DEVICE_NATIVE_VECTOR_WIDTH_INT)),
    ("Native vector width long", Value(CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG)),
    ("Native vector width float", Value(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT)),
    ("Native vector width double", Value(CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE)),
    ("Max number of images read arguments", Value(CL_DEVICE_MAX_READ_IMAGE_ARGS)),
    ("Max number of images write arguments", Value(CL_DEVICE_MAX_WRITE_IMAGE_ARGS)),
    ("Max read/write image args", Value(CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS)),
    ("Max image 2D width", Value(CL_DEVICE_IMAGE2D_MAX_WIDTH)),
    ("Max image 2D height", Value(CL_DEVICE_IMAGE2D_MAX_HEIGHT)),
    ("Max image 3D width", Value(CL_DEVICE_IMAGE3D_MAX_WIDTH)),
    ("Max image 3D height", Value(CL_DEVICE_IMAGE3D_MAX_HEIGHT)),
    ("Max image 3D depth", Value(CL_DEVICE_IMAGE3D_MAX_DEPTH)),
    ("Max samplers within kernel", Value(CL_DEVICE_MAX_SAMPLERS)),
    ("Alignment (bits) of base address", Value(CL_DEVICE_MEM_BASE_ADDR_ALIGN)),
    ("Minimum alignment (bytes) for any datatype", Value(CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE)),
    ("Single precision floating point capability", Bits(CL_DEVICE_SINGLE_FP_CONFIG)),
    ("Cache type", Value(CL_DEVICE_GLOBAL_MEM_CACHE_TYPE)),
    ("Cache line size", Value(CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE)),
    ("Cache size", Value(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE)),
    ("Constant buffer size", Value(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)),
    ("Max pipe arguments", Value(CL_DEVICE_MAX_PIPE_ARGS)),
    ("Max pipe active reservations", Value(CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS)),
    ("Max global variable size", Value(CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE)),
    ("Max global variable preferred total size", Value(CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE)),
    ("Max on device events", Value(CL_DEVICE_MAX_ON_DEVICE_EVENTS)),
    ("Max on device queues", Value(CL_DEVICE_MAX_ON_DEVICE_QUEUES)),
    ("Queue on device max size", Value(CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE)),
    ("Queue on device preferred size", Value(CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE)),
    ("SVM capabilities", Bits(CL_DEVICE_SVM_CAPABILITIES)),
    ("Preferred platform atomic alignment", Value(CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT)),
    ("Preferred global atomic alignment", Value(CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT)),
    ("Preferred local atomic alignment", Value(CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT)),
    ("Device endianess", ByteOrder),
    ("Queue on Host properties", Bits(CL_DEVICE_QUEUE_PROPERTIES)),
    ("Queue on Device properties", Bits(CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES)),
];

/// The queries of extensions, which have no constant here.
#[rustfmt::skip]
const OF_EXTENSIONS: &[(&str, Row)] = &[
    ("SPIR versions", Value(0x40E0)),
    ("Registers per block (NV)", Value(0x4002)),
    ("Warp size (NV)", Value(0x4003)),
    ("Concurrent copy and kernel execution (NV)", Value(0x4004)),
    ("Kernel execution timeout (NV)", Value(0x4005)),
    ("Integrated memory (NV)", Value(0x4006)),
    ("Number of async copy engines", Value(0x4007)),
    ("Compute Capability (NV)", Numbers(&[0x4000, 0x4001])),
    ("Preferred work group size (AMD)", Value(0x4030)),
    ("Max work group size (AMD)", Value(0x4031)),
    ("Device PCI-e ID (AMD)", Value(0x4034)),
    ("Device Board Name (AMD)", Value(0x4038)),
    ("Board name", Value(0x4038)),
    ("SIMD per compute unit (AMD)", Value(0x4040)),
    ("SIMD width (AMD)", Value(0x4041)),
    ("SIMD instruction width (AMD)", Value(0x4042)),
    ("Wavefront width (AMD)", Value(0x4043)),
    ("Graphics IP (AMD)", Numbers(&[0x404A, 0x404B])),
];

/// The longest label that a line begins with, and the rest of the line. The columns cannot tell
/// where a label ends, since a web page collapses the spaces between them.
pub fn split(line: &str) -> Option<(Row, &str)> {
    let after = |label: &str| {
        let (start, rest) = line.split_at_checked(label.len())?;
        start.eq_ignore_ascii_case(label).then_some(rest)
    };
    let ends_a_word = |rest: &&str| rest.is_empty() || rest.starts_with([' ', ':']);
    let has_colon = |rest: &&str| rest.is_empty() || rest.starts_with(':');
    let plain = PLAIN.iter().chain(OF_OLD_VERSIONS).chain(OF_EXTENSIONS);
    let plain = plain.filter_map(|(label, row)| Some((*row, after(label).filter(ends_a_word)?)));
    let of_amd = OF_AMDS_TOOL.iter();
    let of_amd = of_amd.filter_map(|(label, row)| Some((*row, after(label).filter(has_colon)?)));
    let (row, rest) = plain.chain(of_amd).min_by_key(|(_, rest)| rest.len())?;
    Some((row, rest.trim_start_matches([' ', ':'])))
}
