//! Writes one file so that it is whole whenever it has its name.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use miette::miette;

/// Where a file's next bytes wait. The name is fixed, so that recovery finds what a killed run left.
pub fn staged(path: &Path) -> PathBuf {
    let mut name = std::ffi::OsString::from(".");
    name.push(path.file_name().unwrap_or_default());
    name.push(".warpmend-new");
    path.with_file_name(name)
}

pub fn create(path: &Path, bytes: &[u8], like: Option<&Metadata>) -> io::Result<()> {
    // A fresh file, so that a link of that name is never written through.
    let _ = fs::remove_file(path);
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(bytes)?;
    if let Some(like) = like {
        // Only root may give a file away, but any member of its group may keep that.
        let _ = std::os::unix::fs::fchown(&file, None, Some(like.gid()));
        let _ = std::os::unix::fs::fchown(&file, Some(like.uid()), None);
        file.set_permissions(like.permissions())?;
    }
    file.sync_all()
}

/// Not every file system can do this.
pub fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

pub fn failed(action: &str, path: &Path) -> impl FnOnce(io::Error) -> miette::Report {
    move |error| miette!("cannot {action} {}: {error}", path.display())
}
