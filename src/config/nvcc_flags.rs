//! What an nvcc or clang command line tells the preprocessor.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};

use crate::project::Flags;
use crate::target::ArchName;

/// An options file may name others. The cap ends cycles.
const MOST_OPTIONS_FILES: usize = 64;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Command {
    pub flags: Flags,
    pub archs: BTreeSet<ArchName>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Valued {
    Include,
    SystemInclude,
    Define,
    Undefine,
    PreInclude,
    Dialect,
    Architecture,
    GenerateCode,
    OptionsFile,
    HostOptions,
    Relocatable,
    DefaultStream,
    /// Its value must not be read as an option.
    Other,
}

/// The names of each option that takes a value, as `NAME VALUE` or `NAME=VALUE`.
const VALUED: &[(Valued, &[&str])] = &[
    (Valued::Include, &["-I", "--include-path", "--include-directory", "-iquote"]),
    (Valued::SystemInclude, &["-isystem", "--system-include", "-idirafter"]),
    (Valued::Define, &["-D", "--define-macro"]),
    (Valued::Undefine, &["-U", "--undefine-macro"]),
    (Valued::PreInclude, &["-include", "--include", "--pre-include"]),
    (Valued::Dialect, &["-std", "--std"]),
    (Valued::Architecture, &["-arch", "--gpu-architecture", "--cuda-gpu-arch", "--offload-arch"]),
    (Valued::GenerateCode, &["-gencode", "--generate-code"]),
    (Valued::OptionsFile, &["-optf", "--options-file"]),
    (Valued::HostOptions, &["-Xcompiler", "--compiler-options"]),
    (Valued::Relocatable, &["-rdc", "--relocatable-device-code"]),
    (Valued::DefaultStream, &["-default-stream", "--default-stream"]),
    (Valued::Other, &["-o", "-MF", "-MT", "-MQ", "-ccbin", "--compiler-bindir", "-include-pch"]),
    (Valued::Other, &["-Xptxas", "--ptxas-options", "-Xlinker", "--linker-options", "-Xnvlink", "--nvlink-options"]),
    (Valued::Other, &["-Xcudafe", "-Xfatbin", "-Xcicc", "-Xcuda-ptxas", "-Xarch_host"]),
];

/// The options that may also be written `NAMEVALUE`.
const JOINED: &[&str] = &["-I", "-D", "-U", "-isystem", "-iquote", "-idirafter"];

/// Switches that only define a macro.
const MACRO_SWITCHES: &[(&str, &[&str])] = &[
    ("__CUDACC_DEBUG__", &["-G", "--device-debug"]),
    ("__CUDACC_RDC__", &["-dc", "--device-c", "-fgpu-rdc"]),
    ("__CUDACC_EWP__", &["-ewp", "--extensible-whole-program"]),
    ("__CUDACC_EXTENDED_LAMBDA__", &["--extended-lambda", "-extended-lambda"]),
    ("__CUDACC_EXTENDED_LAMBDA__", &["--expt-extended-lambda", "-expt-extended-lambda"]),
    ("__CUDACC_RELAXED_CONSTEXPR__", &["--expt-relaxed-constexpr", "-expt-relaxed-constexpr"]),
];

/// Gives the text of an options file.
pub type ReadFile<'a> = &'a dyn Fn(&Path) -> std::io::Result<String>;

/// `words` starts with the compiler, or with a launcher such as ccache. Relative paths are taken from `directory`.
pub fn parse(words: &[String], directory: &Path, read_file: ReadFile) -> Result<Command> {
    let is_nvcc = words.iter().take_while(|word| !word.starts_with('-')).any(|word| word.contains("nvcc"));
    let mut parser =
        Parser { directory, read_file, command: Command::default(), system_dirs: Vec::new(), options_files: 0 };
    parser.read(words.get(1..).unwrap_or_default(), is_nvcc)?;
    parser.command.flags.include_dirs.append(&mut parser.system_dirs);
    Ok(parser.command)
}

pub fn split(line: &str) -> Result<Vec<String>> {
    shlex::split(line).ok_or_else(|| miette!("a quote is not closed in `{}`", line.trim()))
}

struct Parser<'a> {
    directory: &'a Path,
    read_file: ReadFile<'a>,
    command: Command,
    /// Searched after all the others, wherever they stand.
    system_dirs: Vec<PathBuf>,
    options_files: usize,
}

impl Parser<'_> {
    /// Only nvcc reads a value as a list with commas.
    fn read(&mut self, words: &[String], is_nvcc: bool) -> Result<()> {
        let mut words = words.iter().map(String::as_str).filter(|&word| word != "-Xclang");
        // nvcc joins what it forwards, so `-Xcompiler -isystem -Xcompiler DIR` is one option.
        let mut host_words = Vec::new();
        while let Some(word) = words.next() {
            if let Some(path) = word.strip_prefix('@') {
                // CMake makes a module map only during the build, and it holds nothing for the preprocessor.
                if !path.ends_with(".modmap") {
                    self.read_file(path, is_nvcc)?;
                }
            } else if let Some((name, _)) = MACRO_SWITCHES.iter().find(|(_, switches)| switches.contains(&word)) {
                self.command.flags.defines.push((*name).to_owned());
            } else if let Some((option, attached)) = valued(word) {
                let value = attached.or_else(|| words.next()).ok_or_else(|| miette!("`{word}` has no value"))?;
                for item in if is_nvcc { list(value) } else { vec![value.to_owned()] } {
                    match option {
                        Valued::HostOptions if is_nvcc => host_words.extend(split(&item)?),
                        _ => self.take(option, &item, is_nvcc)?,
                    }
                }
            }
        }
        if host_words.is_empty() { Ok(()) } else { self.read(&host_words, false) }
    }

    fn take(&mut self, option: Valued, value: &str, is_nvcc: bool) -> Result<()> {
        let flags = &mut self.command.flags;
        let macro_name = |define: &str| define.split(['=', '(']).next().unwrap_or_default().to_owned();
        match option {
            Valued::Include => flags.include_dirs.push(self.directory.join(value)),
            Valued::SystemInclude => self.system_dirs.push(self.directory.join(value)),
            Valued::PreInclude => {
                // A name that is not in the build folder is looked up like any other header.
                let path = self.directory.join(value);
                flags.pre_includes.push(if path.exists() { path } else { value.into() });
            }
            Valued::Define => {
                flags.undefines.retain(|name| *name != macro_name(value));
                flags.defines.push(value.to_owned());
            }
            Valued::Undefine => {
                flags.defines.retain(|define| macro_name(define) != value);
                flags.undefines.push(value.to_owned());
            }
            Valued::Dialect => flags.dialect = dialect(value).or(flags.dialect),
            // `all` and `native` name no architecture that we can know.
            Valued::Architecture => {
                self.command.archs.extend(value.split(',').filter_map(|arch| arch.parse::<ArchName>().ok()))
            }
            Valued::GenerateCode => {
                let virtual_arch = value.split(',').find_map(|part| part.strip_prefix("arch="));
                self.command.archs.extend(virtual_arch.and_then(|arch| arch.parse::<ArchName>().ok()));
            }
            Valued::OptionsFile => self.read_file(value, is_nvcc)?,
            Valued::Relocatable if value == "true" => flags.defines.push("__CUDACC_RDC__".to_owned()),
            Valued::Relocatable => flags.defines.retain(|define| define != "__CUDACC_RDC__"),
            Valued::DefaultStream if value == "per-thread" => {
                flags.defines.push("CUDA_API_PER_THREAD_DEFAULT_STREAM".to_owned());
            }
            Valued::DefaultStream | Valued::HostOptions | Valued::Other => {}
        }
        Ok(())
    }

    fn read_file(&mut self, path: &str, is_nvcc: bool) -> Result<()> {
        self.options_files += 1;
        if self.options_files > MOST_OPTIONS_FILES {
            bail!("more than {MOST_OPTIONS_FILES} options files are read for one command; does `{path}` name itself?");
        }
        let path = self.directory.join(path);
        let text = (self.read_file)(&path)
            .into_diagnostic()
            .wrap_err_with(|| format!("cannot read the options file {}", path.display()))?;
        // The file may be anything, so its text is never quoted.
        let words = shlex::split(&text.replace('\r', " "));
        self.read(&words.ok_or_else(|| miette!("a quote is not closed in {}", path.display()))?, is_nvcc)
    }
}

/// The option that a word names, with its value if the word holds it.
fn valued(word: &str) -> Option<(Valued, Option<&str>)> {
    let mut names = VALUED.iter().flat_map(|(option, names)| names.iter().map(|name| (*option, *name)));
    names.find_map(|(option, name)| match word.strip_prefix(name)? {
        "" => Some((option, None)),
        rest => rest.strip_prefix('=').or(JOINED.contains(&name).then_some(rest)).map(|value| (option, Some(value))),
    })
}

/// Splits at the commas that neither a backslash nor double quotes protect.
fn list(value: &str) -> Vec<String> {
    let (mut items, mut item, mut quoted) = (Vec::new(), String::new(), false);
    let mut characters = value.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' => item.push(characters.next_if_eq(&',').unwrap_or('\\')),
            ',' if !quoted => items.push(std::mem::take(&mut item)),
            _ => {
                quoted ^= character == '"';
                item.push(character);
            }
        }
    }
    items.push(item);
    items.retain(|item| !item.is_empty());
    items
}

fn dialect(name: &str) -> Option<u8> {
    match name.strip_prefix("c++").or(name.strip_prefix("gnu++"))? {
        "98" | "03" => Some(3),
        "0x" | "11" => Some(11),
        "1y" | "14" => Some(14),
        "1z" | "17" => Some(17),
        _ => Some(20),
    }
}
