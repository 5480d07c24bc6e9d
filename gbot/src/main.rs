fn main() -> std::process::ExitCode {
    gbot::cli::run()
}
