//! `warpmend apply`

use std::collections::BTreeMap;
use std::path::Path;

use miette::{Result, bail};

use super::args::Apply;
use super::{Status, console, require_toolkit_with_masks, review, tried_fixes};
use crate::apply::verify::Verifier;
use crate::apply::{Direction, RECOVERY_HELP, Tree, is_interrupted, with_hard_links};
use crate::config::{Settings, root};
use crate::driver::{Pass, Pipeline, recheck};
use crate::git::{self, State};
use crate::report::Report;
use crate::report::diff::{self, FileChange, Header};
use crate::report::summary::Migration;
use crate::report::text::{count, printable};

pub fn run(arguments: &Apply) -> Result<Status> {
    if arguments.resume || arguments.rollback {
        return recover(arguments);
    }
    let settings = Settings::resolve(&arguments.scope.paths, arguments.scope.options.clone())?;
    require_toolkit_with_masks(&settings)?;
    let tree = Tree::lock(settings.root())?;
    if is_interrupted(settings.root()) {
        bail!(help = RECOVERY_HELP, "an earlier `apply` was interrupted in {}", settings.root().display());
    }
    let progress = console::progress();
    let verifier = arguments.verify_with.as_deref().map(|nvcc| Verifier::new(&settings, nvcc, progress.clone()));
    let verifier = verifier.transpose()?;

    let pipeline = Pipeline::start(&settings, progress.clone())?;
    // In a review, a person sees each assumption and answers for it.
    let mut rechecked =
        tried_fixes(&pipeline, &progress, &|change| arguments.interactive || settings.accepted.allows(change.set()))?;
    let first = rechecked.first.clone();
    let edited = |last: &Pass| with_hard_links(&diff::between(first.sources(), last.sources()), &first.project.names);
    // Before the review and the compiler, whose time would otherwise be lost.
    check_git(&settings, &edited(&rechecked.last), arguments)?;
    if arguments.interactive {
        let approved = review::ask(&settings, &rechecked.taken)?;
        if !rechecked.taken.iter().all(|change| approved.covers(change)) {
            let only_approved = || recheck(&pipeline, &first, &|change| approved.covers(change));
            rechecked = console::during(&progress, "Re-checking", only_approved)?;
        }
    }
    let mut broken = BTreeMap::new();
    if let Some(verifier) = verifier {
        let verified = console::during(&progress, "Compiling", || verifier.verify(&pipeline, &first, rechecked))?;
        let (units, held_back) = (count(verified.compiled, "unit"), count(verified.held_back.len(), "change"));
        console::tell(&format!("Compiled {units} with nvcc: {held_back} held back.\n"));
        (rechecked, broken) = (verified.rechecked, verified.held_back);
    }

    let files = edited(&rechecked.last);
    let mut next = None;
    if !files.is_empty() {
        let git_can_undo = check_git(&settings, &files, arguments)?;
        let reversed: Vec<_> = files.iter().map(FileChange::reversed).collect();
        let undo = (!git_can_undo).then(|| diff::unified(&reversed, settings.root(), Header::Plain, &[]));
        next = Some(match tree.write(&files, undo.as_deref())? {
            Some(patch) => format!("build and test; to undo, run: {}", undo_command(&settings, &patch)),
            None => "review with `git diff`, build, test and commit".to_owned(),
        });
    }
    let left = Report::new(&settings, &rechecked.last);
    let needs_attention = left.fails() || !broken.is_empty();
    let migration = Migration { rechecked: &rechecked, left: &left, files: &files, broken, unchanged: None };
    console::tell(&migration.summary(&arguments.scope.invocation(), next));
    Ok(Status::attention_if(needs_attention))
}

fn recover(arguments: &Apply) -> Result<Status> {
    let (root, _) = root::locate(&root::canonical(Path::new("."))?, &arguments.scope.paths)?;
    let (direction, verb) =
        if arguments.resume { (Direction::Forward, "Finished") } else { (Direction::Back, "Undid") };
    let files = Tree::lock(&root)?.recover(direction)?;
    console::tell(&format!("{verb} the interrupted change of {}.\n", count(files, "file")));
    Ok(Status::Clean)
}

/// Refuses to edit uncommitted work. Says whether git, run in the root, would show all the edits and could undo them.
fn check_git(settings: &Settings, files: &[FileChange], arguments: &Apply) -> Result<bool> {
    let existing = files.iter().filter(|file| !file.is_created());
    let states = match git::states(&existing.map(|file| (file.path, &*file.old)).collect()) {
        Ok(states) => states,
        Err(_) if arguments.allow_dirty => return Ok(false),
        Err(error) => {
            bail!(help = "give `--allow-dirty` to go on without", "cannot ask git for uncommitted changes: {error}")
        }
    };
    let uncommitted = states.iter().filter(|(_, state)| **state == State::Uncommitted);
    let paths: String = uncommitted.map(|(path, _)| format!("\n{}", settings.shown(path))).collect();
    if !paths.is_empty() && !arguments.allow_dirty {
        bail!(
            help = "commit or stash them, or give `--allow-dirty`",
            "no file was changed, since these have uncommitted changes:{paths}"
        );
    }
    let is_in_own_repository = |path: &Path| git::top_of(path) == Some(settings.checkout.top());
    Ok(states.iter().all(|(path, state)| *state == State::Committed && is_in_own_repository(path)))
}

fn undo_command(settings: &Settings, patch: &Path) -> String {
    let quote = |text: String| shlex::try_quote(&text).unwrap_or_default().into_owned();
    let folder = Some(settings.shown(settings.root())).filter(|folder| !folder.is_empty());
    let folder = folder.map(|folder| format!(" -C {}", quote(folder))).unwrap_or_default();
    printable(&format!("git{folder} apply {}", root::relative(patch, settings.root()).display()))
}
