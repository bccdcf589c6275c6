//! The `quadrat` program.

#[global_allocator]
static ALLOCATOR: quadrat::MeteredAllocator = quadrat::MeteredAllocator;

fn main() -> std::process::ExitCode {
    quadrat::cli::main()
}
