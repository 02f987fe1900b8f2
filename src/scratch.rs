//! Temporary folders that are removed however the process ends.

use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

/// A signal runs no `drop`, and a kill no handler. So a shell waits on a pipe, which closes when this process ends.
pub struct Scratch {
    folder: TempDir,
    sweeper: Option<Child>,
}

impl Scratch {
    pub fn new() -> io::Result<Scratch> {
        let folder = TempDir::with_prefix("warpmend-")?;
        let mut command = Command::new("sh");
        command.args(["-c", r#"read -r _; exec rm -rf -- "$0""#]).arg(folder.path());
        // Ctrl-C goes to the whole group of the process.
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let sweeper = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
        Ok(Scratch { folder, sweeper })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some(sweeper) = &mut self.sweeper {
            let _ = sweeper.kill();
            let _ = sweeper.wait();
        }
    }
}
