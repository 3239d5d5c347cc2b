//! Extension functions that have no dispatch slot. A program gets them from its driver by name, so
//! only a layer that answers that lookup can see their calls.

/// Hands each function to the macro `$generate`.
///
/// An entry is like those of [`for_each_function_with_roles`], but begins
/// `name [extension revisions]`. A function whose signature has changed has an entry for each range
/// of the extension's [`Revisions`](crate::Revisions).
#[macro_export]
macro_rules! for_each_extension_function {
    ($generate:ident) => {
        $generate! {
            clCreateCommandBufferKHR [cl_khr_command_buffer Any]
                (num_queues: cl_uint = Number,
                 queues: *const cl_command_queue = Objects(Queue, num_queues),
                 properties: *const cl_ulong = WideProperties, errcode_ret: *mut cl_int = ErrorCode)
                -> cl_command_buffer_khr = New(CommandBuffer) => errcode_ret;
            clFinalizeCommandBufferKHR [cl_khr_command_buffer Any]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer)) -> cl_int = Code;
            clRetainCommandBufferKHR [cl_khr_command_buffer Any]
                (command_buffer: cl_command_buffer_khr = Retained(CommandBuffer)) -> cl_int = Code;
            clReleaseCommandBufferKHR [cl_khr_command_buffer Any]
                (command_buffer: cl_command_buffer_khr = Released(CommandBuffer)) -> cl_int = Code;
            clEnqueueCommandBufferKHR [cl_khr_command_buffer Any]
                (num_queues: cl_uint = Number,
                 queues: *mut cl_command_queue = Objects(Queue, num_queues),
                 command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 num_events_in_wait_list: cl_uint = Number,
                 event_wait_list: *const cl_event = WaitList(num_events_in_wait_list),
                 event: *mut cl_event = NewEvent) -> cl_int = Code;
            clCommandBarrierWithWaitListKHR [cl_khr_command_buffer Before(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue),
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandBarrierWithWaitListKHR [cl_khr_command_buffer Since(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue),
                 properties: *const cl_ulong = WideProperties,
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandCopyBufferKHR [cl_khr_command_buffer Before(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue), src_buffer: cl_mem = Object(Mem),
                 dst_buffer: cl_mem = Object(Mem), src_offset: usize = Number,
                 dst_offset: usize = Number, size: usize = Size,
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandCopyBufferKHR [cl_khr_command_buffer Since(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue),
                 properties: *const cl_ulong = WideProperties, src_buffer: cl_mem = Object(Mem),
                 dst_buffer: cl_mem = Object(Mem), src_offset: usize = Number,
                 dst_offset: usize = Number, size: usize = Size,
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandCopyBufferRectKHR [cl_khr_command_buffer Before(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue), src_buffer: cl_mem = Object(Mem),
                 dst_buffer: cl_mem = Object(Mem), src_origin: *const usize = Triple,
                 dst_origin: *const usize = Triple, region: *const usize = Triple,
                 src_row_pitch: usize = Number, src_slice_pitch: usize = Number,
                 dst_row_pitch: usize = Number, dst_slice_pitch: usize = Number,
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandCopyBufferRectKHR [cl_khr_command_buffer Since(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue),
                 properties: *const cl_ulong = WideProperties, src_buffer: cl_mem = Object(Mem),
                 dst_buffer: cl_mem = Object(Mem), src_origin: *const usize = Triple,
                 dst_origin: *const usize = Triple, region: *const usize = Triple,
                 src_row_pitch: usize = Number, src_slice_pitch: usize = Number,
                 dst_row_pitch: usize = Number, dst_slice_pitch: usize = Number,
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandCopyBufferToImageKHR [cl_khr_command_buffer Before(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue), src_buffer: cl_mem = Object(Mem),
                 dst_image: cl_mem = Object(Mem), src_offset: usize = Number,
                 dst_origin: *const usize = Triple, region: *const usize = Triple,
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandCopyBufferToImageKHR [cl_khr_command_buffer Since(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue),
                 properties: *const cl_ulong = WideProperties, src_buffer: cl_mem = Object(Mem),
                 dst_image: cl_mem = Object(Mem), src_offset: usize = Number,
                 dst_origin: *const usize = Triple, region: *const usize = Triple,
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandCopyImageKHR [cl_khr_command_buffer Before(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue), src_image: cl_mem = Object(Mem),
                 dst_image: cl_mem = Object(Mem), src_origin: *const usize = Triple,
                 dst_origin: *const usize = Triple, region: *const usize = Triple,
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandCopyImageKHR [cl_khr_command_buffer Since(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue),
                 properties: *const cl_ulong = WideProperties, src_image: cl_mem = Object(Mem),
                 dst_image: cl_mem = Object(Mem), src_origin: *const usize = Triple,
                 dst_origin: *const usize = Triple, region: *const usize = Triple,
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandCopyImageToBufferKHR [cl_khr_command_buffer Before(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue), src_image: cl_mem = Object(Mem),
                 dst_buffer: cl_mem = Object(Mem), src_origin: *const usize = Triple,
                 region: *const usize = Triple, dst_offset: usize = Number,
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandCopyImageToBufferKHR [cl_khr_command_buffer Since(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue),
                 properties: *const cl_ulong = WideProperties, src_image: cl_mem = Object(Mem),
                 dst_buffer: cl_mem = Object(Mem), src_origin: *const usize = Triple,
                 region: *const usize = Triple, dst_offset: usize = Number,
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandFillBufferKHR [cl_khr_command_buffer Before(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue), buffer: cl_mem = Object(Mem),
                 pattern: *const c_void = Bytes(pattern_size), pattern_size: usize = Number,
                 offset: usize = Number, size: usize = Size,
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandFillBufferKHR [cl_khr_command_buffer Since(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue),
                 properties: *const cl_ulong = WideProperties, buffer: cl_mem = Object(Mem),
                 pattern: *const c_void = Bytes(pattern_size), pattern_size: usize = Number,
                 offset: usize = Number, size: usize = Size,
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandFillImageKHR [cl_khr_command_buffer Before(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue), image: cl_mem = Object(Mem),
                 fill_color: *const c_void = Pointer, origin: *const usize = Triple,
                 region: *const usize = Triple, num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandFillImageKHR [cl_khr_command_buffer Since(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue),
                 properties: *const cl_ulong = WideProperties, image: cl_mem = Object(Mem),
                 fill_color: *const c_void = Pointer, origin: *const usize = Triple,
                 region: *const usize = Triple, num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandNDRangeKernelKHR [cl_khr_command_buffer Any]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue),
                 properties: *const cl_ulong = WideProperties, kernel: cl_kernel = Object(Kernel),
                 work_dim: cl_uint = Number, global_work_offset: *const usize = Sizes(work_dim),
                 global_work_size: *const usize = Sizes(work_dim),
                 local_work_size: *const usize = Sizes(work_dim),
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clGetCommandBufferInfoKHR [cl_khr_command_buffer Any]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 param_name: cl_uint = Constant(Query), param_value_size: usize = Number,
                 param_value: *mut c_void
                     = Answer(param_name, param_value_size, param_value_size_ret),
                 param_value_size_ret: *mut usize = OutSize) -> cl_int = Code;
            clCommandSVMMemcpyKHR [cl_khr_command_buffer Before(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue),
                 dst_ptr: *mut c_void = SvmPointer, src_ptr: *const c_void = SvmPointer,
                 size: usize = Size, num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandSVMMemcpyKHR [cl_khr_command_buffer Since(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue),
                 properties: *const cl_ulong = WideProperties, dst_ptr: *mut c_void = SvmPointer,
                 src_ptr: *const c_void = SvmPointer, size: usize = Size,
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandSVMMemFillKHR [cl_khr_command_buffer Before(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue),
                 svm_ptr: *mut c_void = SvmPointer, pattern: *const c_void = Bytes(pattern_size),
                 pattern_size: usize = Number, size: usize = Size,
                 num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clCommandSVMMemFillKHR [cl_khr_command_buffer Since(0, 9, 5)]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 command_queue: cl_command_queue = Object(Queue),
                 properties: *const cl_ulong = WideProperties, svm_ptr: *mut c_void = SvmPointer,
                 pattern: *const c_void = Bytes(pattern_size), pattern_size: usize = Number,
                 size: usize = Size, num_sync_points_in_wait_list: cl_uint = Number,
                 sync_point_wait_list: *const cl_uint = Pointer,
                 sync_point: *mut cl_uint = OutUint, mutable_handle: *mut *mut c_void = Pointer)
                -> cl_int = Code;
            clGetMutableCommandInfoKHR [cl_khr_command_buffer_mutable_dispatch Any]
                (command: *mut c_void = Pointer, param_name: cl_uint = Constant(Query),
                 param_value_size: usize = Number,
                 param_value: *mut c_void
                     = Answer(param_name, param_value_size, param_value_size_ret),
                 param_value_size_ret: *mut usize = OutSize) -> cl_int = Code;
            clRemapCommandBufferKHR [cl_khr_command_buffer_multi_device Any]
                (command_buffer: cl_command_buffer_khr = Object(CommandBuffer),
                 automatic: cl_bool = Constant(Bool), num_queues: cl_uint = Number,
                 queues: *const cl_command_queue = Objects(Queue, num_queues),
                 num_handles: cl_uint = Number, handles: *const *mut c_void = Pointer,
                 handles_ret: *mut *mut c_void = Pointer, errcode_ret: *mut cl_int = ErrorCode)
                -> cl_command_buffer_khr = New(CommandBuffer) => errcode_ret;
            clCreateCommandQueueWithPropertiesKHR [cl_khr_create_command_queue Any]
                (context: cl_context = Object(Context), device: cl_device_id = Object(Device),
                 properties: *const cl_queue_properties = QueueProperties,
                 errcode_ret: *mut cl_int = ErrorCode)
                -> cl_command_queue = New(Queue) => errcode_ret;
            clCreateProgramWithILKHR [cl_khr_il_program Any]
                (context: cl_context = Object(Context), il: *const c_void = Il(length),
                 length: usize = Number, errcode_ret: *mut cl_int = ErrorCode)
                -> cl_program = New(Program) => errcode_ret;
            clTerminateContextKHR [cl_khr_terminate_context Any]
                (context: cl_context = Object(Context)) -> cl_int = Code;
            clGetKernelSuggestedLocalWorkSizeKHR [cl_khr_suggested_local_work_size Any]
                (command_queue: cl_command_queue = Object(Queue),
                 kernel: cl_kernel = Object(Kernel), work_dim: cl_uint = Number,
                 global_work_offset: *const usize = Sizes(work_dim),
                 global_work_size: *const usize = Sizes(work_dim),
                 suggested_local_work_size: *mut usize = OutSizes(work_dim)) -> cl_int = Code;
            clCreateSemaphoreWithPropertiesKHR [cl_khr_semaphore Any]
                (context: cl_context = Object(Context),
                 sema_props: *const cl_ulong = WideProperties, errcode_ret: *mut cl_int = ErrorCode)
                -> cl_semaphore_khr = New(Semaphore) => errcode_ret;
            clEnqueueWaitSemaphoresKHR [cl_khr_semaphore Any]
                (command_queue: cl_command_queue = Object(Queue),
                 num_sema_objects: cl_uint = Number,
                 sema_objects: *const cl_semaphore_khr = Objects(Semaphore, num_sema_objects),
                 sema_payload_list: *const cl_ulong = Pointer,
                 num_events_in_wait_list: cl_uint = Number,
                 event_wait_list: *const cl_event = WaitList(num_events_in_wait_list),
                 event: *mut cl_event = NewEvent) -> cl_int = Code;
            clEnqueueSignalSemaphoresKHR [cl_khr_semaphore Any]
                (command_queue: cl_command_queue = Object(Queue),
                 num_sema_objects: cl_uint = Number,
                 sema_objects: *const cl_semaphore_khr = Objects(Semaphore, num_sema_objects),
                 sema_payload_list: *const cl_ulong = Pointer,
                 num_events_in_wait_list: cl_uint = Number,
                 event_wait_list: *const cl_event = WaitList(num_events_in_wait_list),
                 event: *mut cl_event = NewEvent) -> cl_int = Code;
            clGetSemaphoreInfoKHR [cl_khr_semaphore Any]
                (sema_object: cl_semaphore_khr = Object(Semaphore),
                 param_name: cl_uint = Constant(Query), param_value_size: usize = Number,
                 param_value: *mut c_void
                     = Answer(param_name, param_value_size, param_value_size_ret),
                 param_value_size_ret: *mut usize = OutSize) -> cl_int = Code;
            clReleaseSemaphoreKHR [cl_khr_semaphore Any]
                (sema_object: cl_semaphore_khr = Released(Semaphore)) -> cl_int = Code;
            clRetainSemaphoreKHR [cl_khr_semaphore Any]
                (sema_object: cl_semaphore_khr = Retained(Semaphore)) -> cl_int = Code;
            clEnqueueAcquireExternalMemObjectsKHR [cl_khr_external_memory Any]
                (command_queue: cl_command_queue = Object(Queue),
                 num_mem_objects: cl_uint = Number,
                 mem_objects: *const cl_mem = Objects(Mem, num_mem_objects),
                 num_events_in_wait_list: cl_uint = Number,
                 event_wait_list: *const cl_event = WaitList(num_events_in_wait_list),
                 event: *mut cl_event = NewEvent) -> cl_int = Code;
            clEnqueueReleaseExternalMemObjectsKHR [cl_khr_external_memory Any]
                (command_queue: cl_command_queue = Object(Queue),
                 num_mem_objects: cl_uint = Number,
                 mem_objects: *const cl_mem = Objects(Mem, num_mem_objects),
                 num_events_in_wait_list: cl_uint = Number,
                 event_wait_list: *const cl_event = WaitList(num_events_in_wait_list),
                 event: *mut cl_event = NewEvent) -> cl_int = Code;
            clEnqueueMigrateMemObjectEXT [cl_ext_migrate_memobject Any]
                (command_queue: cl_command_queue = Object(Queue),
                 num_mem_objects: cl_uint = Number,
                 mem_objects: *const cl_mem = Objects(Mem, num_mem_objects),
                 flags: cl_mem_migration_flags = Flags(MigrationFlags),
                 num_events_in_wait_list: cl_uint = Number,
                 event_wait_list: *const cl_event = WaitList(num_events_in_wait_list),
                 event: *mut cl_event = NewEvent) -> cl_int = Code;
            clSetKernelArgDevicePointerEXT [cl_ext_buffer_device_address Any]
                (kernel: cl_kernel = Object(Kernel), arg_index: cl_uint = ArgumentIndex,
                 arg_value: cl_ulong = Number) -> cl_int = Code;
            clHostMemAllocINTEL [cl_intel_unified_shared_memory Any]
                (context: cl_context = Object(Context),
                 properties: *const cl_mem_properties = WideProperties, size: usize = Size,
                 alignment: cl_uint = Number, errcode_ret: *mut cl_int = ErrorCode)
                -> *mut c_void = New(Svm) => errcode_ret;
            clDeviceMemAllocINTEL [cl_intel_unified_shared_memory Any]
                (context: cl_context = Object(Context), device: cl_device_id = Object(Device),
                 properties: *const cl_mem_properties = WideProperties, size: usize = Size,
                 alignment: cl_uint = Number, errcode_ret: *mut cl_int = ErrorCode)
                -> *mut c_void = New(Svm) => errcode_ret;
            clSharedMemAllocINTEL [cl_intel_unified_shared_memory Any]
                (context: cl_context = Object(Context), device: cl_device_id = Object(Device),
                 properties: *const cl_mem_properties = WideProperties, size: usize = Size,
                 alignment: cl_uint = Number, errcode_ret: *mut cl_int = ErrorCode)
                -> *mut c_void = New(Svm) => errcode_ret;
            clMemFreeINTEL [cl_intel_unified_shared_memory Any]
                (context: cl_context = Object(Context), ptr: *mut c_void = Released(Svm))
                -> cl_int = Code;
            clMemBlockingFreeINTEL [cl_intel_unified_shared_memory Any]
                (context: cl_context = Object(Context), ptr: *mut c_void = Released(Svm))
                -> cl_int = Code;
            clGetMemAllocInfoINTEL [cl_intel_unified_shared_memory Any]
                (context: cl_context = Object(Context), ptr: *const c_void = SvmPointer,
                 param_name: cl_uint = Constant(Query), param_value_size: usize = Number,
                 param_value: *mut c_void
                     = Answer(param_name, param_value_size, param_value_size_ret),
                 param_value_size_ret: *mut usize = OutSize) -> cl_int = Code;
            clSetKernelArgMemPointerINTEL [cl_intel_unified_shared_memory Any]
                (kernel: cl_kernel = Object(Kernel), arg_index: cl_uint = ArgumentIndex,
                 arg_value: *const c_void = SvmPointer) -> cl_int = Code;
            clEnqueueMemFillINTEL [cl_intel_unified_shared_memory Any]
                (command_queue: cl_command_queue = Object(Queue),
                 dst_ptr: *mut c_void = SvmPointer, pattern: *const c_void = Bytes(pattern_size),
                 pattern_size: usize = Number, size: usize = Size,
                 num_events_in_wait_list: cl_uint = Number,
                 event_wait_list: *const cl_event = WaitList(num_events_in_wait_list),
                 event: *mut cl_event = NewEvent) -> cl_int = Code;
            clEnqueueMemcpyINTEL [cl_intel_unified_shared_memory Any]
                (command_queue: cl_command_queue = Object(Queue), blocking: cl_bool = Blocking,
                 dst_ptr: *mut c_void = SvmPointer, src_ptr: *const c_void = SvmPointer,
                 size: usize = Size, num_events_in_wait_list: cl_uint = Number,
                 event_wait_list: *const cl_event = WaitList(num_events_in_wait_list),
                 event: *mut cl_event = NewEvent) -> cl_int = Code;
            clEnqueueMemAdviseINTEL [cl_intel_unified_shared_memory Any]
                (command_queue: cl_command_queue = Object(Queue), ptr: *const c_void = SvmPointer,
                 size: usize = Number, advice: cl_uint = Number,
                 num_events_in_wait_list: cl_uint = Number,
                 event_wait_list: *const cl_event = WaitList(num_events_in_wait_list),
                 event: *mut cl_event = NewEvent) -> cl_int = Code;
            clEnqueueMigrateMemINTEL [cl_intel_unified_shared_memory Any]
                (command_queue: cl_command_queue = Object(Queue), ptr: *const c_void = SvmPointer,
                 size: usize = Number, flags: cl_mem_migration_flags = Flags(MigrationFlags),
                 num_events_in_wait_list: cl_uint = Number,
                 event_wait_list: *const cl_event = WaitList(num_events_in_wait_list),
                 event: *mut cl_event = NewEvent) -> cl_int = Code;
            clEnqueueMemsetINTEL [cl_intel_unified_shared_memory Any]
                (command_queue: cl_command_queue = Object(Queue),
                 dst_ptr: *mut c_void = SvmPointer, value: cl_int = Signed, size: usize = Size,
                 num_events_in_wait_list: cl_uint = Number,
                 event_wait_list: *const cl_event = WaitList(num_events_in_wait_list),
                 event: *mut cl_event = NewEvent) -> cl_int = Code;
            clCreateBufferWithPropertiesINTEL [cl_intel_create_buffer_with_properties Any]
                (context: cl_context = Object(Context),
                 properties: *const cl_mem_properties = WideProperties,
                 flags: cl_mem_flags = Flags(MemFlags), size: usize = Size,
                 host_ptr: *mut c_void = Pointer, errcode_ret: *mut cl_int = ErrorCode)
                -> cl_mem = New(Mem) => errcode_ret;
            clGetDeviceIDsFromVA_APIMediaAdapterINTEL [cl_intel_va_api_media_sharing Any]
                (platform: cl_platform_id = Object(Platform), media_adapter_type: cl_uint = Number,
                 media_adapter: *mut c_void = Pointer, media_adapter_set: cl_uint = Number,
                 num_entries: cl_uint = Number,
                 devices: *mut cl_device_id = Listed(Device, num_entries, num_devices),
                 num_devices: *mut cl_uint = OutUint) -> cl_int = Code;
            clCreateFromVA_APIMediaSurfaceINTEL [cl_intel_va_api_media_sharing Any]
                (context: cl_context = Object(Context), flags: cl_mem_flags = Flags(MemFlags),
                 surface: *mut c_void = Pointer, plane: cl_uint = Number,
                 errcode_ret: *mut cl_int = ErrorCode) -> cl_mem = New(Mem) => errcode_ret;
            clEnqueueAcquireVA_APIMediaSurfacesINTEL [cl_intel_va_api_media_sharing Any]
                (command_queue: cl_command_queue = Object(Queue), num_objects: cl_uint = Number,
                 mem_objects: *const cl_mem = Objects(Mem, num_objects),
                 num_events_in_wait_list: cl_uint = Number,
                 event_wait_list: *const cl_event = WaitList(num_events_in_wait_list),
                 event: *mut cl_event = NewEvent) -> cl_int = Code;
            clEnqueueReleaseVA_APIMediaSurfacesINTEL [cl_intel_va_api_media_sharing Any]
                (command_queue: cl_command_queue = Object(Queue), num_objects: cl_uint = Number,
                 mem_objects: *const cl_mem = Objects(Mem, num_objects),
                 num_events_in_wait_list: cl_uint = Number,
                 event_wait_list: *const cl_event = WaitList(num_events_in_wait_list),
                 event: *mut cl_event = NewEvent) -> cl_int = Code;
            clImportMemoryARM [cl_arm_import_memory Any]
                (context: cl_context = Object(Context), flags: cl_mem_flags = Flags(MemFlags),
                 properties: *const c_void = Pointer, memory: *mut c_void = Pointer,
                 size: usize = Size, errcode_ret: *mut cl_int = ErrorCode)
                -> cl_mem = New(Mem) => errcode_ret;
            clSetContentSizeBufferPoCL [cl_pocl_content_size Any]
                (buffer: cl_mem = Object(Mem), content_size_buffer: cl_mem = Object(Mem))
                -> cl_int = Code;
            clCreateBufferNV [cl_nv_create_buffer Any]
                (context: cl_context = Object(Context), flags: cl_mem_flags = Flags(MemFlags),
                 flags_NV: cl_ulong = Number, size: usize = Size, host_ptr: *mut c_void = Pointer,
                 errcode_ret: *mut cl_int = ErrorCode) -> cl_mem = New(Mem) => errcode_ret;
        }
    };
}
