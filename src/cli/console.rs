//! Standard output and standard error. A reader that has gone away is no failure.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use log::LevelFilter;
use miette::{Result, miette};
use regex::Regex;

use crate::report::diff;
use crate::report::text::{BOLD, CYAN, RED, YELLOW, printable};

/// Text whose colours are dropped unless a terminal shows it.
pub fn print(text: &str) -> Result<()> {
    write(anstream::stdout().lock(), without_commands(text).as_bytes())
}

/// Output for another program, which no filter may touch.
pub fn print_exactly(bytes: &[u8]) -> Result<()> {
    write(io::stdout().lock(), bytes)
}

pub fn print_diff(bytes: &[u8]) -> Result<()> {
    if io::stdout().is_terminal() { print(&diff::coloured(bytes)) } else { print_exactly(bytes) }
}

/// On standard error, where a failure could be told to nobody.
pub fn tell(text: &str) {
    let _ = write(anstream::stderr().lock(), without_commands(text).as_bytes());
}

pub fn warn(text: &str) {
    tell(&format!("{BOLD}{YELLOW}warning:{BOLD:#} {}\n", printable(text)));
}

/// Only the option turns it on, and only for this crate.
pub fn start_log(verbosity: u8) {
    let level = match verbosity {
        0 => LevelFilter::Off,
        1 => LevelFilter::Info,
        2 => LevelFilter::Debug,
        _ => LevelFilter::Trace,
    };
    let mut logger = env_logger::Builder::new();
    logger.filter_module(env!("CARGO_CRATE_NAME"), level).format(|out, record| {
        writeln!(out, "{}: {}", record.level().as_str().to_lowercase(), printable(&record.args().to_string()))
    });
    logger.init();
}

/// An error and its causes.
pub fn describe(error: &miette::Report) -> String {
    let mut causes: Vec<_> = error.chain().map(|cause| cause.to_string()).collect();
    // Some errors quote their cause.
    causes.dedup_by(|cause, outer| outer.ends_with(cause.as_str()));
    causes.join(": ")
}

pub fn fail(error: &miette::Report) {
    let lines: Vec<_> = describe(error).lines().map(printable).collect();
    tell(&format!("{BOLD}{RED}error:{BOLD:#} {}\n", lines.join("\n  ")));
    if let Some(help) = error.help() {
        tell(&format!("{BOLD}{CYAN} help:{BOLD:#} {}\n", printable(&help.to_string())));
    }
}

/// It is drawn only on a terminal, and leaves nothing behind.
pub fn progress() -> ProgressBar {
    let style = ProgressStyle::with_template("{msg:>12.cyan.bold} [{bar:30}] {pos}/{len} units");
    // It would be drawn over the lines of the log.
    let bar = if log::log_enabled!(log::Level::Info) { ProgressBar::hidden() } else { ProgressBar::new(0) };
    let bar = bar.with_style(style.expect("the template is valid").progress_chars("=> "));
    bar.with_finish(ProgressFinish::AndClear)
}

/// Shows the bar under a title while `work` runs.
pub fn during<T>(bar: &ProgressBar, title: &'static str, work: impl FnOnce() -> T) -> T {
    bar.reset();
    bar.set_length(0);
    bar.set_message(title);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    let result = work();
    bar.disable_steady_tick();
    bar.finish_and_clear();
    result
}

/// GitHub's runner obeys a line of the log that starts with `::`, as a file's name or an error's cause may.
fn without_commands(text: &str) -> Cow<'_, str> {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^([^\S\n]*)::").expect("the pattern is valid"));
    COMMAND.replace_all(text, "$1: :")
}

fn write(mut stream: impl Write, bytes: &[u8]) -> Result<()> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(miette!("cannot write the output: {error}")),
        _ => Ok(()),
    }
}
