//! Counts the heap memory that each thread holds, so that a query or a parser can be stopped before
//! it exhausts the machine's memory.

use mimalloc::MiMalloc;
use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

thread_local! {
    static HELD_BYTES: Cell<isize> = const { Cell::new(0) };
}

/// The bytes that this thread has allocated, minus those it has freed. A thread may free another's
/// memory, so only the difference between two readings is meaningful.
pub fn bytes_held_by_this_thread() -> isize {
    HELD_BYTES.get()
}

fn add_held_bytes(bytes: isize) {
    HELD_BYTES.set(HELD_BYTES.get().wrapping_add(bytes));
}

/// The allocator that makes the memory limits of queries and parsers work. A program installs it with
/// `#[global_allocator]`.
pub struct MeteredAllocator;

// SAFETY: every call goes to `MiMalloc` unchanged, and counting neither allocates nor panics.
unsafe impl GlobalAlloc for MeteredAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        add_held_bytes(layout.size() as isize);
        unsafe { MiMalloc.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        add_held_bytes(-(layout.size() as isize));
        unsafe { MiMalloc.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        add_held_bytes(size as isize - layout.size() as isize);
        unsafe { MiMalloc.realloc(pointer, layout, size) }
    }
}
