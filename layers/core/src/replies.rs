//! Answering a call in place of the driver, and changing what the driver answered.

use clicd_abi::*;
use clicd_api::{Counted, Owned, Ref};

use crate::arg::{self, Arg};
use crate::below::below;
use crate::call::{Call, Reply};

impl Call<'_> {
    /// Writes an output of the type that its role gives it, unless its place is null.
    ///
    /// # Safety
    /// The parameter is an output of type `T`, with more than `index` entries.
    unsafe fn write<T>(&mut self, position: Position, index: usize, value: T) {
        let place = self.passed[usize::from(position)] as *mut T;
        if !place.is_null() {
            // SAFETY: an output that is not null is writable, and the caller vouches for its type.
            unsafe { place.add(index).write_unaligned(value) };
        }
    }

    /// Fails the call in its function's own style.
    pub(crate) fn refuse(&mut self, code: cl_int) {
        if let Some(position) = self.function.error_code {
            // SAFETY: `errcode_ret` is one code.
            unsafe { self.write(position, 0, code) };
        }
        // Programs read the count even when nothing is found.
        if let (Some([_, _, count]), CL_DEVICE_NOT_FOUND | CL_PLATFORM_NOT_FOUND_KHR) =
            (self.function.filled, code)
        {
            self.write_number(count, 0);
        }
        let result = match self.function.result {
            ResultRole::Code => code.word(),
            _ => 0,
        };
        self.reply = Some(Reply { result, code });
    }

    fn conclude(&mut self, code: cl_int) {
        let result = code.word();
        self.reply = Some(Reply { result, code });
    }

    fn write_number(&mut self, position: Position, number: u64) {
        // SAFETY: each of these roles is one number of that type.
        unsafe {
            match self.function.parameter(position).role {
                Role::OutUint => self.write(position, 0, number as cl_uint),
                Role::OutUlong => self.write(position, 0, number),
                Role::OutSize => self.write(position, 0, number as usize),
                _ => {}
            }
        }
    }

    /// Answers a query, which then does not go down.
    pub fn answer(&mut self, bytes: &[u8]) {
        let (Some(positions), true) = (self.function.filled, self.has_plain_answer()) else {
            return;
        };
        let [value, capacity, size] = positions.map(|at| self.passed[usize::from(at)] as usize);
        // SAFETY: these three are a query's own places.
        let code = unsafe { info::answer(bytes, capacity, value as _, size as _) };
        self.conclude(code);
    }

    /// Answers `clGetPlatformIDs` or `clGetDeviceIDs`, which then does not go down.
    pub fn answer_with_list<H: Handle>(&mut self, objects: &[Ref<'static, H>]) {
        let Some([list, capacity, count]) = self.function.filled else {
            return;
        };
        if !matches!(self.function.parameter(list).role, Role::Listed(kind, ..) if kind == H::KIND)
        {
            return;
        }
        let asks_for_something = match self.word_at(list) {
            0 => self.word_at(count) != 0,
            _ => self.word_at(capacity) > 0,
        };
        if !asks_for_something {
            return self.conclude(CL_INVALID_VALUE);
        }
        for (index, object) in objects
            .iter()
            .take(self.word_at(capacity) as usize)
            .enumerate()
        {
            // SAFETY: the list has `capacity` places for handles of this type.
            unsafe { self.write(list, index, object.handle()) };
        }
        self.write_number(count, objects.len() as u64);
        self.conclude(CL_SUCCESS);
    }

    /// Answers a call that only counts platforms or devices, which then does not go down.
    pub fn answer_with_count(&mut self, number: cl_uint) {
        if let Some([list, _, count]) = self.function.filled.filter(|_| self.query().is_none()) {
            if self.word_at(list) == 0 && self.word_at(count) != 0 {
                self.write_number(count, number.into());
                self.conclude(CL_SUCCESS);
            }
        }
    }

    /// The answer to `CL_PROGRAM_BINARIES` is an array of the program's own pointers.
    fn has_plain_answer(&self) -> bool {
        self.query()
            .is_some_and(|query| query != CL_PROGRAM_BINARIES)
    }

    /// After a query, its answer if that is one number.
    pub fn answered_number(&self) -> Option<u64> {
        let [position, ..] = self.function.filled.filter(|_| self.has_plain_answer())?;
        let bytes = self.arg_at(position).bytes()?;
        match bytes.try_into() {
            Ok(narrow) => Some(u32::from_ne_bytes(narrow).into()),
            Err(_) => bytes.try_into().ok().map(u64::from_ne_bytes),
        }
    }

    /// After a query, changes its answer if that is one number.
    pub fn change_answered_number(&mut self, change: impl FnOnce(u64) -> u64) {
        let (Some([position, ..]), Some(number)) = (self.function.filled, self.answered_number())
        else {
            return;
        };
        let (size, number) = (
            self.arg_at(position).bytes().map(<[u8]>::len),
            change(number),
        );
        // SAFETY: the driver has just written a number of this size there.
        unsafe {
            match size {
                Some(4) => self.write(position, 0, number as u32),
                _ => self.write(position, 0, number),
            }
        }
    }

    /// After a query for a program's binaries, the first of them.
    pub fn answered_binary(&self) -> Option<&[u8]> {
        if self.slot() != slot::clGetProgramInfo || self.query() != Some(CL_PROGRAM_BINARIES) {
            return None;
        }
        let start = info::words_in(self.arg("param_value").bytes()?).next()?;
        let size = *self.object::<cl_program>()?.binary_sizes().ok()?.first()?;
        // SAFETY: the driver has just written a binary of the size that it states there.
        (start != 0).then(|| unsafe { arg::bytes(start, size as u64) })
    }

    /// After a query for a program's binaries, puts `header` before each of them.
    ///
    /// # Safety
    /// The program has given each binary room for it.
    pub unsafe fn prepend_to_answered_binaries(&mut self, header: &[u8]) {
        if self.slot() != slot::clGetProgramInfo || self.query() != Some(CL_PROGRAM_BINARIES) {
            return;
        }
        let starts = info::words_in(self.arg("param_value").bytes().unwrap_or_default());
        let sizes = self
            .object::<cl_program>()
            .and_then(|it| it.binary_sizes().ok());
        for (start, size) in starts.zip(sizes.unwrap_or_default()) {
            if start == 0 || size == 0 {
                continue;
            }
            let start = start as *mut u8;
            // SAFETY: the driver has just written a binary of the size that it states there, and
            // the caller vouches for the room after it.
            unsafe {
                start.copy_to(start.add(header.len()), size);
                start.copy_from_nonoverlapping(header.as_ptr(), header.len());
            }
        }
    }

    /// After success, changes an output that is one number and is no list's length.
    pub fn change_output(&mut self, name: &str, change: impl FnOnce(u64) -> u64) {
        let Some(position) = self.function.position_of(name) else {
            return;
        };
        let is_length = self
            .function
            .filled
            .is_some_and(|[.., length]| length == position);
        if let (Arg::Number(number), false) = (self.arg_at(position), is_length) {
            self.write_number(position, change(number));
        }
    }

    /// After success, changes the work-group size that the driver has suggested.
    pub fn change_suggested_size(&mut self, sizes: [usize; 3]) {
        let Some(position) = self.function.position_of("suggested_local_work_size") else {
            return;
        };
        for (index, size) in sizes
            .into_iter()
            .take(self.arg_at(position).list().len())
            .enumerate()
        {
            // SAFETY: the driver has just written that many sizes there.
            unsafe { self.write(position, index, size) };
        }
    }

    /// After a call that has returned a new object, releases that and fails the call.
    pub fn refuse_new_object<H: Counted + 'static>(&mut self, code: cl_int) {
        let handle = self.result();
        if !self.function.creates(H::KIND) || self.function.is_build || handle == 0 {
            return;
        }
        // SAFETY: the call has made one reference for the program, which now never gets it.
        let object = unsafe { Owned::new(below(), H::from_word(handle)) };
        self.changes().kept.push(Box::new(object));
        self.changes().discarded = Some(handle);
        self.refuse(code);
    }
}
