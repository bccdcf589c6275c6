//! The `quadrat` program.

#[global_allocator]
static ALLOCATOR: quadrat::store::MeteredAllocator = quadrat::store::MeteredAllocator;

fn main() -> std::process::ExitCode {
    quadrat::cli::main()
}
