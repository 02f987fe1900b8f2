/// It serves libclang in the workers too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // By default freed pages are kept for a second, which adds a tenth to the peak.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 10);
    warpmend::cli::main()
}
