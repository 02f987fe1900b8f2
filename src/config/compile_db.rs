//! Reads `compile_commands.json`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use serde::Deserialize;

use super::nvcc_flags;
use crate::project::Flags;
use crate::target::ArchName;

#[derive(Default)]
pub struct CompileDb {
    /// Canonical files, each once for each distinct configuration.
    pub commands: Vec<(PathBuf, Flags)>,
    pub archs: BTreeSet<ArchName>,
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

impl CompileDb {
    /// `path` is the database or its folder.
    pub fn load(path: &Path) -> Result<CompileDb> {
        let path = if path.is_dir() { path.join("compile_commands.json") } else { path.to_owned() };
        Self::read(&path).wrap_err_with(|| format!("cannot use the compile database {}", path.display()))
    }

    fn read(path: &Path) -> Result<CompileDb> {
        let entries: Vec<Entry> = super::read_json(path)?;
        let folder = std::path::absolute(path).into_diagnostic()?.with_file_name("");
        let (mut commands, mut archs) = (BTreeSet::new(), BTreeSet::new());
        // Ninja lists its link steps too, whose response files it has deleted.
        let is_linked =
            |file: &Path| file.extension().is_some_and(|ending| ["o", "a", "so"].iter().any(|it| ending == *it));
        for entry in entries.iter().filter(|entry| !is_linked(&entry.file)) {
            let directory = folder.join(&entry.directory);
            // A build lists generated files before it has made them.
            let Ok(file) = directory.join(&entry.file).canonicalize() else { continue };
            let command = entry
                .words()
                .and_then(|words| nvcc_flags::parse(&words, &directory))
                .wrap_err_with(|| format!("in the entry for {}", entry.file.display()))?;
            archs.extend(command.archs);
            commands.insert((file, command.flags));
        }
        if commands.is_empty() {
            bail!(help = "generate it again in this checkout, or leave out `-p`", "it names no file that exists");
        }
        Ok(CompileDb { commands: commands.into_iter().collect(), archs })
    }
}

impl Entry {
    fn words(&self) -> Result<Vec<String>> {
        match (&self.arguments, &self.command) {
            (Some(arguments), _) => Ok(arguments.clone()),
            (None, Some(command)) => nvcc_flags::split(command),
            (None, None) => bail!("it has neither `command` nor `arguments`"),
        }
    }
}
