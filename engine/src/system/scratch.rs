//! Arrays of any size in bounded memory. An [`Array`] stays in memory while it is small, and
//! otherwise goes to a temporary file that is mapped into memory.

use bytemuck::Pod;
use memmap2::Mmap;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Deref;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

/// An array that is being written grows, or goes to its file, in steps of this size.
const STEP_BYTES: usize = 256 << 10;
/// A [small](Scratch::small) scratch releases its pages when the process has mapped this many more
/// pages of files, which it checks every [`WATCH_INTERVAL`].
const PAGES_PER_RELEASE: usize = 8192;
const WATCH_INTERVAL: Duration = Duration::from_millis(4);

/// The folder for temporary files, and the size past which data goes there. The files have no
/// names, so nothing is left behind however the process ends.
#[derive(Clone, Debug)]
pub struct Scratch {
    folder: Arc<Path>,
    /// The most memory that one array or one buffer should take.
    pub buffer_bytes: usize,
    pool: Arc<Pool>,
}

/// What the arrays of one or more [`Scratch`]es share.
#[derive(Debug, Default)]
struct Pool {
    /// The most memory that they hold together.
    max_bytes: usize,
    bytes: AtomicUsize,
    /// The arrays that are in files.
    maps: Mutex<Vec<Weak<Mmap>>>,
}

impl Pool {
    /// The mapped files that are still in use.
    fn maps(&self) -> MutexGuard<'_, Vec<Weak<Mmap>>> {
        let mut maps = self.maps.lock().unwrap_or_else(PoisonError::into_inner);
        maps.retain(|map| map.strong_count() > 0);
        maps
    }
}

/// Tells the system that the pages of a shared, read-only `map` need not count as the process's
/// memory. They stay in the system's cache.
pub fn release_pages(map: &Mmap) {
    // SAFETY: the same bytes come back when the pages are read again.
    #[cfg(unix)]
    let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
}

/// How many pages of files count as the process's memory. `None` except on Linux.
fn mapped_pages() -> Option<usize> {
    std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(2)?.parse().ok()
}

impl Scratch {
    /// All scratches that are made this way share 192 MiB of memory for their arrays.
    pub fn new(folder: &Path) -> Self {
        static POOL: LazyLock<Arc<Pool>> =
            LazyLock::new(|| Arc::new(Pool { max_bytes: 192 << 20, ..Pool::default() }));
        Self { folder: folder.into(), buffer_bytes: 64 << 20, pool: POOL.clone() }
    }

    /// A scratch in the same folder that takes an eighth of the memory, and keeps releasing the
    /// pages of its files. That suits data that is read mostly in order.
    pub fn small(&self) -> Self {
        let pool = Arc::new(Pool { max_bytes: self.pool.max_bytes / 8, ..Pool::default() });
        let watched = Arc::downgrade(&pool);
        std::thread::spawn(move || {
            let mut least_pages = usize::MAX;
            while let (Some(pool), Some(pages)) = (watched.upgrade(), mapped_pages()) {
                least_pages = least_pages.min(pages);
                if pages - least_pages > PAGES_PER_RELEASE {
                    let maps = pool.maps().clone();
                    maps.iter().filter_map(Weak::upgrade).for_each(|map| release_pages(&map));
                    least_pages = mapped_pages().unwrap_or(pages);
                }
                std::thread::sleep(WATCH_INTERVAL);
            }
        });
        Self { folder: self.folder.clone(), buffer_bytes: self.buffer_bytes / 8, pool }
    }

    /// How many values of `T` fit into one buffer, if `sharers` threads divide it among them.
    pub fn buffer_len<T>(&self, sharers: usize) -> usize {
        (self.buffer_bytes / size_of::<T>() / sharers).max(2)
    }

    /// The free space on the folder's disk.
    pub fn free_bytes(&self) -> io::Result<u64> {
        std::fs::create_dir_all(&self.folder)?;
        fs4::available_space(&self.folder)
    }

    pub fn writer<T: Pod>(&self) -> ArrayWriter<T> {
        ArrayWriter {
            scratch: self.clone(),
            buffer: Vec::new(),
            capacity: 0,
            reservation: Reservation { pool: self.pool.clone(), bytes: 0 },
            file: None,
            written: 0,
        }
    }

    /// Makes an array of `values`.
    pub fn array<T: Pod>(&self, values: Vec<T>) -> io::Result<Array<T>> {
        let mut writer = ArrayWriter { buffer: values, ..self.writer() };
        writer.make_room()?;
        writer.finish()
    }

    /// Makes an array of `values`, without holding them all in memory.
    pub fn collect<T: Pod>(&self, values: impl IntoIterator<Item = T>) -> io::Result<Array<T>> {
        let mut writer = self.writer();
        values.into_iter().try_for_each(|value| writer.push(value))?;
        writer.finish()
    }

    fn explain(&self, error: io::Error) -> io::Error {
        let folder = self.folder.display();
        io::Error::new(error.kind(), format!("cannot write a temporary file in {folder}: {error}"))
    }
}

/// A number of bytes that count towards a pool's limit until this is dropped.
struct Reservation {
    pool: Arc<Pool>,
    bytes: usize,
}

impl Reservation {
    /// Changes the number of bytes, unless all reservations together would be too large.
    fn try_resize(&mut self, bytes: usize) -> bool {
        let resize = |total: usize| {
            Some(total - self.bytes + bytes).filter(|&total| total <= self.pool.max_bytes)
        };
        let is_resized = self.pool.bytes.fetch_update(Relaxed, Relaxed, resize).is_ok();
        if is_resized {
            self.bytes = bytes;
        }
        is_resized
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.pool.bytes.fetch_sub(self.bytes, Relaxed);
    }
}

/// A slice that cannot be changed, in memory or in a temporary file.
pub struct Array<T>(Storage<T>);

enum Storage<T> {
    Memory { values: Vec<T>, _reservation: Reservation },
    File(Arc<Mmap>),
}

impl<T: Pod> Deref for Array<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.0 {
            Storage::Memory { values, .. } => values,
            Storage::File(map) => bytemuck::cast_slice(map),
        }
    }
}

/// Writes an [`Array`] from its first value to its last.
pub struct ArrayWriter<T> {
    scratch: Scratch,
    /// The values that are not in the file.
    buffer: Vec<T>,
    /// The length of `buffer` at which more room has to be made.
    capacity: usize,
    reservation: Reservation,
    file: Option<File>,
    /// The number of values in the file.
    written: usize,
}

impl<T: Pod> ArrayWriter<T> {
    /// The number of values so far.
    pub fn len(&self) -> usize {
        self.written + self.buffer.len()
    }

    #[inline]
    pub fn push(&mut self, value: T) -> io::Result<()> {
        self.buffer.push(value);
        if self.buffer.len() > self.capacity { self.make_room() } else { Ok(()) }
    }

    #[inline]
    pub fn extend_from_slice(&mut self, values: &[T]) -> io::Result<()> {
        self.buffer.extend_from_slice(values);
        if self.buffer.len() > self.capacity { self.make_room() } else { Ok(()) }
    }

    /// Reserves more memory or, if there is none to be had, moves the buffer to the file.
    #[cold]
    fn make_room(&mut self) -> io::Result<()> {
        let step = STEP_BYTES.min(self.scratch.buffer_bytes);
        let bytes = size_of_val(&self.buffer[..]);
        let wanted = bytes + step.min(bytes);
        if self.file.is_none()
            && bytes <= self.scratch.buffer_bytes
            && self.reservation.try_resize(wanted)
        {
            self.capacity = wanted / size_of::<T>();
            return Ok(());
        }
        self.write_buffer().map(drop).map_err(|error| self.scratch.explain(error))?;
        self.capacity = step / size_of::<T>();
        self.buffer.shrink_to(2 * self.capacity);
        self.reservation.try_resize(0);
        Ok(())
    }

    fn write_buffer(&mut self) -> io::Result<&File> {
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                std::fs::create_dir_all(&self.scratch.folder)?;
                none.insert(tempfile::tempfile_in(&self.scratch.folder)?)
            }
        };
        file.write_all(bytemuck::cast_slice(&self.buffer))?;
        self.written += self.buffer.len();
        self.buffer.clear();
        Ok(file)
    }

    pub fn finish(mut self) -> io::Result<Array<T>> {
        if self.written == 0 {
            return Ok(Array(Storage::Memory {
                values: self.buffer,
                _reservation: self.reservation,
            }));
        }
        // SAFETY: the file has no name and is not written to again, so nothing can change it.
        let map = self.write_buffer().and_then(|file| unsafe { Mmap::map(file) });
        let map = Arc::new(map.map_err(|error| self.scratch.explain(error))?);
        self.scratch.pool.maps().push(Arc::downgrade(&map));
        Ok(Array(Storage::File(map)))
    }
}
