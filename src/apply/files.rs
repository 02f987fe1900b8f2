//! Writes one file so that it is whole whenever it has its name.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use miette::miette;
use xattr::FileExt;

const ACCESS_LIST: &str = "system.posix_acl_access";

/// Where a file's next bytes wait. The name is fixed, so that recovery finds what a killed run left.
pub fn staged(path: &Path) -> PathBuf {
    let mut name = std::ffi::OsString::from(".");
    name.push(path.file_name().unwrap_or_default());
    name.push(".warpmend-new");
    path.with_file_name(name)
}

/// The file gets the owner, permissions and attributes of `like`, or else is private.
pub fn create(path: &Path, bytes: &[u8], like: Option<&Path>) -> io::Result<()> {
    // A fresh file, so that a link of that name is never written through.
    let _ = fs::remove_file(path);
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(bytes)?;
    if let Some(like) = like {
        copy_access(like, &file)?;
    }
    file.sync_all()
}

fn copy_access(from: &Path, to: &File) -> io::Result<()> {
    let metadata = from.metadata()?;
    // Only root may give a file away, but any member of its group may keep that.
    let _ = std::os::unix::fs::fchown(to, None, Some(metadata.gid()));
    let _ = std::os::unix::fs::fchown(to, Some(metadata.uid()), None);
    // The folder may have handed down a list that the old file did not have.
    let _ = to.remove_xattr(ACCESS_LIST);
    to.set_permissions(metadata.permissions())?;
    for name in xattr::list(from).into_iter().flatten() {
        let copied = xattr::get(from, &name).and_then(|value| to.set_xattr(&name, &value.unwrap_or_default()));
        // Some attributes are the file system's own. Without its list, though, a file could be open to more people.
        if name == ACCESS_LIST {
            copied?;
        }
    }
    Ok(())
}

/// Not every file system can do this.
pub fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

pub fn failed(action: &str, path: &Path) -> impl FnOnce(io::Error) -> miette::Report {
    move |error| miette!("cannot {action} {}: {error}", path.display())
}
