//! Runs nvcc on one unit, so that nothing in the checkout can make it run anything else.
//!
//! nvcc pastes its arguments, and the real path of the unit, into shell commands. So only plain words go on its command
//! line. Any other path is reached by a link with a plain name, and any other macro is defined in a header:
//!
//! ```text
//! -I 'a$(b)' -D 'X=`c`' 'd;e.cu'   becomes   -I TMP/link-1 -include TMP/macros.h TMP/unit.cu
//! ```
//!
//! It starts in an empty folder, since it looks in the current one for `cuda_runtime.h` and for shared libraries.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{fs, io};

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use regex::Regex;

use super::files::failed;
use super::shadow::Shadow;
use crate::config::Settings;
use crate::project::{Flags, kinds};
use crate::scratch::Scratch;

/// The compiler's errors without their places, which edits move, and how often each came.
pub type Errors = BTreeMap<String, usize>;

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let place = r"(?:(?<file>/.*?)(?:\(\d+\)|:\d+(?::\d+)?): )?";
    let pattern = format!(r"(?m)^{place}.*?\b(?:error|fatal)(?: #[\w-]+)? *: *(?<message>.+)$");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// The parts of a message that differ from one run to the next: line numbers and temporary folders.
static PLACE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#" (?:at )?line \d+|/[^ "':]*/|tmpxft_[\w-]+"#).expect("the pattern is valid"));

pub struct Nvcc<'a> {
    settings: &'a Settings,
    program: PathBuf,
}

impl<'a> Nvcc<'a> {
    pub fn new(settings: &'a Settings, given: &Path) -> Result<Self> {
        let ran = Command::new(given).arg("--version").output().map_err(failed("run", given))?;
        if !ran.status.success() {
            bail!("`{} --version` failed, so it cannot verify anything", given.display());
        }
        let program = if given.components().count() > 1 { settings.cwd.join(given) } else { given.to_owned() };
        let nvcc = Nvcc { settings, program };
        // A compiler that fails on everything would seem to find no change at fault.
        let mut call = Call::new(&nvcc.program).into_diagnostic()?;
        let empty = call.file("empty.cu", "").into_diagnostic()?;
        if let Some(error) = nvcc.run(call, &empty)?.into_keys().next() {
            bail!("{} cannot compile an empty file: {error}", nvcc.program.display());
        }
        Ok(nvcc)
    }

    pub fn compile(&self, shadow: &Shadow, unit: &Path, flags: &Flags) -> Result<Errors> {
        let prepare = || {
            let mut call = Call::new(&self.program)?;
            let main = call.main_file(&shadow.of(unit))?;
            // The real folder comes last, for the headers that a relative path finds outside the root.
            for folder in flags.include_dirs.iter().map(|folder| shadow.of(folder)).chain([unit.with_file_name("")]) {
                call.path_option("-I", &folder)?;
            }
            call.macros(flags)?;
            for header in &flags.pre_includes {
                call.path_option("-include", &shadow.of(header))?;
            }
            call.command.args(flags.dialect.map(|year| format!("-std=c++{year:02}")));
            Ok::<_, io::Error>((call, main))
        };
        let (call, main) = prepare().into_diagnostic().wrap_err("cannot prepare a unit for nvcc")?;
        self.run(call, &main)
    }

    /// `-c` runs the host pass and ptxas, which each reject things that the other takes.
    fn run(&self, mut call: Call, main: &Path) -> Result<Errors> {
        let command = &mut call.command;
        for arch in BTreeSet::from_iter(self.settings.targets.iter().map(|target| target.arch_name().to_string())) {
            command.arg(format!("-gencode=arch={},code={arch}", arch.replace("sm_", "compute_")));
        }
        command.args(["-c", "-w", "-x", "cu", "--extended-lambda", "--expt-relaxed-constexpr", "-o", "/dev/null"]);
        command.arg(main).env("LC_ALL", "C");
        log::debug!("running {command:?}");
        let output = command.output().map_err(failed("run", &self.program))?;
        let mut errors = Errors::new();
        if !output.status.success() {
            let log = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
            for error in ERROR.captures_iter(&log) {
                let message = match error.name("file") {
                    Some(file) if !self.may_quote(Path::new(file.as_str())) => "an error in a file that is no source",
                    _ => error["message"].trim(),
                };
                *errors.entry(PLACE.replace_all(message, "").into_owned()).or_default() += 1;
            }
            if errors.is_empty() {
                errors.insert(format!("it ended with {}", output.status), 1);
            }
        }
        Ok(errors)
    }

    /// An `#include` can name any file of the machine, and nvcc's errors then quote it.
    fn may_quote(&self, file: &Path) -> bool {
        !file.exists() || self.settings.checkout.admit(file, kinds::is_source).is_ok()
    }
}

/// A command line, with the temporary files that it names.
struct Call {
    command: Command,
    folder: Scratch,
    links: usize,
}

/// Whether no shell, and neither nvcc nor the host compiler, reads anything into the word.
fn is_plain(word: impl AsRef<OsStr>) -> bool {
    let bytes = word.as_ref().as_encoded_bytes();
    !bytes.starts_with(b"-") && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-+=./".contains(byte))
}

impl Call {
    fn new(program: &Path) -> io::Result<Call> {
        let (mut command, folder) = (Command::new(program), Scratch::new()?);
        command.current_dir(folder.path());
        Ok(Call { command, folder, links: 0 })
    }

    fn file(&mut self, name: &str, text: &str) -> io::Result<PathBuf> {
        let path = self.folder.path().join(name);
        fs::write(&path, text)?;
        Ok(path)
    }

    fn link_to(&mut self, target: &Path) -> io::Result<PathBuf> {
        self.links += 1;
        let link = self.folder.path().join(format!("link-{}", self.links));
        std::os::unix::fs::symlink(target, &link)?;
        Ok(link)
    }

    fn path_option(&mut self, option: &str, path: &Path) -> io::Result<()> {
        let plain = if is_plain(path) { path.to_owned() } else { self.link_to(path)? };
        self.command.arg(option).arg(plain);
        Ok(())
    }

    /// A link is not enough here, since nvcc resolves it. A file that includes the link is.
    fn main_file(&mut self, unit: &Path) -> io::Result<PathBuf> {
        if is_plain(unit) && is_plain(unit.canonicalize()?) {
            return Ok(unit.to_owned());
        }
        self.path_option("-I", &unit.with_file_name(""))?;
        let link = self.link_to(unit)?;
        self.file("unit.cu", &format!("#include \"{}\"\n", link.file_name().unwrap_or_default().display()))
    }

    fn macros(&mut self, flags: &Flags) -> io::Result<()> {
        let mut header = String::new();
        for define in flags.defines.iter().filter(|define| !define.is_empty()) {
            if is_plain(define) {
                self.command.arg(format!("-D{define}"));
            } else {
                let _ = writeln!(header, "{}", Flags::directive(define));
            }
        }
        // No macro has a name that is not plain.
        let undefined = flags.undefines.iter().filter(|name| is_plain(name) && !name.is_empty());
        self.command.args(undefined.map(|name| format!("-U{name}")));
        if !header.is_empty() {
            let header = self.file("macros.h", &header)?;
            self.command.arg("-include").arg(header);
        }
        Ok(())
    }
}
