//! The process that hosts libclang. Input can crash or hang it, so it runs under limits and is replaced when it dies.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::process::ExitCode;

use rustix::fs::{MemfdFlags, memfd_create};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::bundle::{Bundle, FOLDER};
use super::clang::Index;
use super::clang::library::{self, Libclang};
use super::lower::{Lowered, Program};
use super::model;
use crate::scratch::Scratch;

/// The hidden subcommand that the binary must answer with `worker_main`.
pub const WORKER_COMMAND: &str = "__worker";

/// The processor time that one unit may take.
pub const CPU_SECONDS: u32 = 20;
pub const MEMORY_BYTES: u64 = 2 << 30;

/// What a worker says first.
#[derive(Serialize, Deserialize)]
pub enum Greeting {
    Ready(Libclang),
    NoLibclang(String),
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub bundle: Bundle,
    /// It then pays to precompile the model.
    pub more_to_come: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Lowered(Box<Lowered>),
    Crashed,
}

pub fn send(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_stdvec(message).map_err(io::Error::other)?;
    to.write_all(&(bytes.len() as u64).to_le_bytes())?;
    to.write_all(&bytes)?;
    to.flush()
}

pub fn receive<T: DeserializeOwned>(from: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 8];
    from.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let mut bytes = Vec::with_capacity(length.min(1 << 26) as usize);
    from.take(length).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

/// Parses bundles on the thread that made it.
pub struct Parser {
    index: Index,
    /// The parsed model.
    precompiled: Option<Unnamed>,
    /// The description of a file system that holds nothing else.
    file_system: Unnamed,
}

/// An open file that is in no folder, so that a run that is killed leaves nothing behind.
struct Unnamed {
    /// It leads to the file from this process.
    path: String,
    _file: File,
}

impl Unnamed {
    fn of(file: File) -> Unnamed {
        Unnamed { path: format!("/proc/self/fd/{}", file.as_raw_fd()), _file: file }
    }
}

/// A macro can name any path in an `#include`, and `__has_include` can ask for one. In this file system they find nothing.
fn file_system_with(only: Option<&Unnamed>) -> io::Result<Unnamed> {
    let root = |file: &Unnamed| json!({"type": "file", "name": file.path, "external-contents": file.path});
    let description = json!({"version": 0, "fallthrough": false, "roots": Vec::from_iter(only.map(root))});
    let mut file = File::from(memfd_create("warpmend", MemfdFlags::CLOEXEC)?);
    file.write_all(description.to_string().as_bytes())?;
    Ok(Unnamed::of(file))
}

impl Parser {
    /// libclang must be loaded on this thread.
    pub fn new() -> io::Result<Parser> {
        Ok(Parser { index: Index::new(), precompiled: None, file_system: file_system_with(None)? })
    }

    /// CUDA is parsed as plain C++ for the device's data model. Execution spaces are annotations then, and a call
    /// across them, which a missing macro often causes, loses no code.
    fn arguments(language: &str) -> Vec<String> {
        let fixed = "--target=nvptx64-nvidia-cuda -march=sm_90 --cuda-path=/warpmend-unit/none -nogpulib -nostdinc \
            -std=gnu++20 -fno-char8_t -fno-coroutines -fgnuc-version=11.4 -fno-builtin -fno-access-control \
            -fdollars-in-identifiers -fno-spell-checking -ferror-limit=0 -fbracket-depth=1024 -ftemplate-depth=256 \
            -ftemplate-backtrace-limit=1 -fmacro-backtrace-limit=1 -Wno-everything --no-default-config";
        ["-x", language, "-I", FOLDER].into_iter().chain(fixed.split_whitespace()).map(String::from).collect()
    }

    /// Without it each parse reads the model's text again, which is only slower.
    fn precompile(&mut self) -> Option<()> {
        let name = format!("{FOLDER}/model.h");
        let model = self.index.parse(&Self::arguments("c++-header"), &[(&name, &model::PRELUDE)], true);
        let folder = Scratch::new().ok()?;
        let path = folder.path().join("model.pch");
        let precompiled = Unnamed::of(model?.save(&path).then(|| File::open(&path))?.ok()?);
        self.file_system = file_system_with(Some(&precompiled)).ok()?;
        self.precompiled = Some(precompiled);
        Some(())
    }

    /// `None` if libclang crashed, after which the parser is of no more use.
    pub fn parse(&self, bundle: &Bundle) -> Option<Lowered> {
        let mut program = Program::of(bundle);
        for part in [bundle].into_iter().chain(&bundle.linked) {
            program = self.add(program, part)?;
        }
        Some(program.finish(&bundle.context))
    }

    fn add(&self, program: Program, bundle: &Bundle) -> Option<Program> {
        let (entry, prelude) = (format!("{FOLDER}/entry.cpp"), format!("{FOLDER}/model.h"));
        let mut files = vec![(entry.as_str(), bundle.entry.as_str())];
        files.extend(bundle.files.iter().map(|file| (file.name.as_str(), file.text.as_str())));
        let mut arguments = Self::arguments("c++");
        arguments.extend(["-ivfsoverlay", &self.file_system.path].map(String::from));
        if let Some(Unnamed { path, .. }) = &self.precompiled {
            arguments.extend(["-Xclang", "-fno-validate-pch", "-include-pch", path].map(String::from));
        } else {
            arguments.extend(["-include", &prelude].map(String::from));
            files.push((&prelude, &model::PRELUDE));
        }
        let unit = self.index.parse(&arguments, &files, false)?;
        Some(program.with(&unit, &entry, bundle))
    }
}

mod os {
    use super::{CPU_SECONDS, MEMORY_BYTES};

    pub fn cap_memory() {
        let limit = |bytes| libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
        // SAFETY: both read the struct and keep nothing. They fail, harmlessly, under a lower limit.
        unsafe {
            libc::setrlimit(libc::RLIMIT_DATA, &limit(MEMORY_BYTES));
            libc::setrlimit(libc::RLIMIT_CORE, &limit(0));
        }
    }

    /// The signals end the process. The one for real time is for a read that never returns.
    pub fn set_deadline(running: bool) {
        let seconds = if running { CPU_SECONDS } else { 0 };
        let after = |seconds: u32| libc::timeval { tv_sec: seconds.into(), tv_usec: 0 };
        // SAFETY: reads the struct, and a null old value is allowed.
        unsafe {
            libc::setitimer(
                libc::ITIMER_PROF,
                &libc::itimerval { it_interval: after(0), it_value: after(seconds) },
                std::ptr::null_mut(),
            );
            libc::alarm(seconds * 10);
        }
    }

    pub fn timed_out(status: std::process::ExitStatus) -> bool {
        matches!(
            std::os::unix::process::ExitStatusExt::signal(&status),
            Some(libc::SIGPROF | libc::SIGALRM | libc::SIGXCPU)
        )
    }
}

pub use os::timed_out;

fn serve() -> io::Result<()> {
    let (mut input, mut output) = (BufReader::new(io::stdin().lock()), io::stdout().lock());
    let libclang = match library::load() {
        Ok(libclang) => libclang,
        Err(cause) => return send(&mut output, &Greeting::NoLibclang(cause)),
    };
    let mut parser = match Parser::new() {
        Ok(parser) => parser,
        Err(error) => return send(&mut output, &Greeting::Failed(error.to_string())),
    };
    send(&mut output, &Greeting::Ready(libclang))?;
    let mut tried_to_precompile = false;
    loop {
        let request: Request = receive(&mut input)?;
        os::set_deadline(true);
        if request.more_to_come && !tried_to_precompile {
            tried_to_precompile = true;
            parser.precompile();
        }
        let reply = parser.parse(&request.bundle).map_or(Reply::Crashed, |lowered| Reply::Lowered(lowered.into()));
        os::set_deadline(false);
        send(&mut output, &reply)?;
    }
}

/// Serves parse requests on standard input until it closes.
pub fn worker_main() -> ExitCode {
    os::cap_memory();
    let served =
        std::thread::Builder::new().stack_size(crate::parallel::STACK_BYTES).spawn(serve).map(|thread| thread.join());
    match served {
        Ok(Ok(Err(error))) if error.kind() == io::ErrorKind::UnexpectedEof => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
