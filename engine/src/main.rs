//! The `quadrat` program.

#[global_allocator]
static ALLOCATOR: quadrat::system::MeteredAllocator = quadrat::system::MeteredAllocator;

fn main() -> std::process::ExitCode {
    quadrat::cli::main()
}
