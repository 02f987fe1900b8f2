//! Reads `compile_commands.json`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use serde::Deserialize;

use super::nvcc_flags;
use crate::checkout::Checkout;
use crate::project::Flags;
use crate::target::ArchName;

pub const FILE_NAME: &str = "compile_commands.json";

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
    /// `path` is the database or its folder. Only one that the user has typed may have any name anywhere.
    pub fn load(path: &Path, is_typed: bool, checkout: &Checkout) -> Result<CompileDb> {
        let path = if path.is_dir() { path.join(FILE_NAME) } else { path.to_owned() };
        let is_users_own = is_typed && checkout.forbid_links_out(&path).is_ok();
        let text = checkout.read(&path, |real| is_users_own || real.ends_with(FILE_NAME)).into_diagnostic();
        let database = text.and_then(|text| Self::parse(&text, &path, checkout));
        database.wrap_err_with(|| format!("cannot use the compile database {}", path.display()))
    }

    fn parse(text: &str, path: &Path, checkout: &Checkout) -> Result<CompileDb> {
        let entries: Vec<Entry> = super::parse_json(text)?;
        let build_folder = path.canonicalize().into_diagnostic()?.with_file_name("");
        let is_of_the_build = |real: &Path| {
            real.extension().is_some_and(|ending| ending == "rsp")
                || real.starts_with(&build_folder) && !build_folder.starts_with(checkout.top())
        };
        let read = |options_file: &Path| checkout.read(options_file, is_of_the_build);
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
                .and_then(|words| nvcc_flags::parse(&words, &directory, &read))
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
