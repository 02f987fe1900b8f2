//! The record of a change in progress, from which it can be finished or undone.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::project::kinds;
use crate::project::scan::Scan;

const MAGIC: &[u8] = b"warpmend journal 1\n";

#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// The file's names, relative to the root: more than one if it has hard links.
    names: Vec<Vec<u8>>,
    /// Empty for a file that the change makes.
    pub old: Vec<u8>,
    pub new: Vec<u8>,
}

impl Entry {
    pub fn new(names: impl IntoIterator<Item = PathBuf>, old: &[u8], new: &[u8]) -> Entry {
        let names = names.into_iter().map(|name| name.into_os_string().into_vec()).collect();
        Entry { names, old: old.to_vec(), new: new.to_vec() }
    }

    fn edits_a_source(&self) -> bool {
        let scan = Scan::of(&self.old);
        let holds_code = scan.holds_cuda() || !scan.includes.is_empty() || !scan.defines.is_empty();
        !self.old.is_empty()
            && !self.new.is_empty()
            && (holds_code || self.paths(Path::new("")).any(|name| kinds::is_source(&name)))
    }

    pub fn paths(&self, root: &Path) -> impl Iterator<Item = PathBuf> {
        self.names.iter().map(move |name| root.join(OsString::from_vec(name.clone())))
    }
}

/// What ties a journal to the folder in which it was written. Nobody who packs an archive can foresee it.
fn seal(journal: &Path) -> Vec<u8> {
    let folder = journal.parent().and_then(|folder| folder.metadata().ok());
    format!("{:?}", folder.map(|folder| (folder.ino(), folder.created().ok()))).into_bytes()
}

/// For a journal at `path`, whose folder exists. The seal comes last, where older releases pass over it.
pub fn encode(entries: &[Entry], path: &Path) -> Result<Vec<u8>> {
    Ok([postcard::to_extend(entries, MAGIC.to_vec()).into_diagnostic()?, seal(path)].concat())
}

pub fn load(path: &Path) -> Result<Vec<Entry>> {
    let decode = |bytes: Vec<u8>| {
        let Some(body) = bytes.strip_prefix(MAGIC) else { bail!("this warpmend did not write it") };
        let (entries, rest): (Vec<Entry>, _) = postcard::take_from_bytes(body).into_diagnostic()?;
        ensure!(entries.iter().all(|entry| !entry.names.is_empty()), "an entry names no file");
        let is_harmless = rest == seal(path) || entries.iter().all(Entry::edits_a_source);
        ensure!(is_harmless, "it was not written here, and changes a file that is no source");
        Ok(entries)
    };
    let bytes = std::fs::read(path).into_diagnostic();
    bytes.and_then(decode).wrap_err_with(|| format!("cannot use the journal {}", path.display()))
}
