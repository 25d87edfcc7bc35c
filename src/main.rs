fn main() -> std::process::ExitCode {
    chaos::cli::main()
}
