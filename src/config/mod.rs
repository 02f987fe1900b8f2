//! Turns the command line, `warpmend.toml` and the compile database into the settings of one run.

mod compile_db;
pub mod nvcc_flags;
mod options;
pub mod root;
pub mod timeline;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, bail};

use self::compile_db::CompileDb;
use self::options::{BlockShape, Selector};
pub use self::options::{FILE_NAME, Options, rule_named};
use crate::analysis;
use crate::assumption::{Assumption, AssumptionId};
use crate::checkout::Checkout;
use crate::project::{Flags, Request};
use crate::rewrite::{ChangeSet, Style};
use crate::rules::Rule;
use crate::target::{self, Arch, ArchName, Target, Toolkit};

#[derive(Clone, Debug)]
pub struct Settings {
    pub cwd: PathBuf,
    pub checkout: Checkout,
    pub request: Request,
    pub rules: BTreeSet<Rule>,
    /// The upgrade's rules that are off only by default. A summary says if they would find something.
    pub hinted_rules: BTreeSet<Rule>,
    /// Sorted, and never empty.
    pub targets: Vec<Target>,
    /// Where an upgrade starts.
    pub from: Option<Target>,
    pub style: Style,
    pub accepted: Accepted,
    pub analysis: analysis::Options,
    pub deny_unanalyzed: bool,
    pub jobs: usize,
}

/// The assumptions that the user vouches for, by `Assumption::id`.
#[derive(Clone, Debug, Default)]
pub struct Accepted {
    all: bool,
    project: Vec<AssumptionId>,
    kernels: BTreeMap<String, Vec<AssumptionId>>,
}

impl Accepted {
    /// Every kernel that `warpmend.toml` has a table for.
    pub fn kernels(&self) -> impl Iterator<Item = &String> {
        self.kernels.keys()
    }

    pub fn allows(&self, set: &ChangeSet) -> bool {
        self.missing(set).next().is_none()
    }

    /// The assumptions of a change that hold it back. One accepted for a kernel counts only if it is accepted for
    /// every kernel that reaches the change, or for the function itself where none does.
    pub fn missing<'a>(&self, set: &'a ChangeSet) -> impl Iterator<Item = &'a Assumption> {
        set.assumptions().filter(move |assumption| {
            let lists = |ids: &Vec<AssumptionId>| ids.contains(&assumption.id);
            let accepts = |name: &String| self.kernels.get(name).is_some_and(lists);
            let by_kernel =
                if set.kernels.is_empty() { accepts(&set.function) } else { set.kernels.iter().all(accepts) };
            !(self.all || lists(&self.project) || by_kernel)
        })
    }
}

impl Settings {
    pub fn resolve(paths: &[PathBuf], given: Options) -> Result<Settings> {
        let cwd = root::canonical(Path::new("."))?;
        let (root, paths) = root::locate(&cwd, paths)?;
        let checkout = Checkout::around(&root);
        let is_database_given = given.compile_db.is_some();
        let options = given.over(Options::load(&root, &checkout)?);
        let database = match &options.compile_db {
            Some(path) => CompileDb::load(path, is_database_given, &checkout)?,
            None => CompileDb::default(),
        };
        let targets = targets(&options, &database.archs)?;
        let include_dirs = options.include.iter().map(|folder| root::canonical(folder)).collect::<Result<_>>();
        let starts_a_name = |first: char| first.is_alphabetic() || first == '_';
        if let Some(define) = options.define.iter().find(|define| !define.starts_with(starts_a_name)) {
            bail!("`{define}` defines no macro; write NAME or NAME=VALUE");
        }
        let flags = Flags {
            include_dirs: include_dirs.wrap_err("an include folder is missing")?,
            defines: options.define.clone(),
            ..Flags::default()
        };
        let extents = |shapes: &[BlockShape]| shapes.iter().map(|shape| shape.0).collect::<Vec<_>>();
        let shaped = options.kernel.iter().filter(|(_, kernel)| !kernel.block_shapes.is_empty());
        let in_whole_warps = options.kernel.iter().filter(|(_, it)| it.assume.contains(&AssumptionId::WholeWarps));
        Ok(Settings {
            cwd,
            checkout,
            rules: rules(&options)?,
            hinted_rules: hinted_rules(&options),
            from: upgrade_start(&options, targets[0])?,
            targets,
            style: options.style.map(Style::from).unwrap_or_default(),
            analysis: analysis::Options {
                whole_warps: options.accept_assumptions || options.assume.contains(&AssumptionId::WholeWarps),
                whole_warp_kernels: in_whole_warps.map(|(name, _)| name.clone()).collect(),
                shapes: extents(&options.block_shapes),
                kernel_shapes: shaped.map(|(name, kernel)| (name.clone(), extents(&kernel.block_shapes))).collect(),
            },
            accepted: Accepted {
                all: options.accept_assumptions,
                project: options.assume,
                kernels: options.kernel.into_iter().map(|(name, kernel)| (name, kernel.assume)).collect(),
            },
            deny_unanalyzed: options.deny_unanalyzed,
            jobs: options.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get),
            request: Request {
                root,
                paths,
                changed: None,
                exclude: options.exclude,
                flags,
                commands: database.commands,
            },
        })
    }

    /// Checks only what these paths can affect, unless one of them may hold settings.
    pub fn narrow_to(&mut self, changed: &[PathBuf], baseline: Option<&Path>) {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| self.cwd.join(path));
        let holds_settings = |path: &PathBuf| {
            [FILE_NAME, compile_db::FILE_NAME, ".gitignore"].iter().any(|name| path.ends_with(name))
                || path.extension().is_some_and(|ending| ending == "rsp")
                || baseline.is_some_and(|baseline| real(baseline) == real(path))
        };
        if !changed.iter().any(holds_settings) {
            self.request.changed = Some(changed.iter().map(|path| real(path)).collect());
        }
    }

    pub fn root(&self) -> &Path {
        &self.request.root
    }

    /// A canonical path as reports name it.
    pub fn shown(&self, path: &Path) -> String {
        root::relative(path, &self.cwd).to_string_lossy().into_owned()
    }
}

fn rules(options: &Options) -> Result<BTreeSet<Rule>> {
    let any = |selectors: &[Selector], rule| selectors.iter().any(|selector| selector.covers(rule));
    let selected = |rule: Rule| match options.select[..] {
        [] => rule.on_by_default() || (rule.is_upgrade() && options.from_toolkit.is_some()),
        _ => any(&options.select, rule),
    };
    let rules: BTreeSet<_> =
        Rule::ALL.into_iter().filter(|&rule| selected(rule) && !any(&options.ignore, rule)).collect();
    if rules.is_empty() {
        bail!("every selected rule is also ignored, so nothing would be checked");
    }
    Ok(rules)
}

fn hinted_rules(options: &Options) -> BTreeSet<Rule> {
    let is_plain = options.select.is_empty() && options.from_toolkit.is_none();
    let is_ignored = |rule| options.ignore.iter().any(|selector| selector.covers(rule));
    Rule::ALL.into_iter().filter(|&rule| is_plain && rule.is_upgrade() && !is_ignored(rule)).collect()
}

/// Without `--arch`, the oldest and newest architecture of the build that the toolkit takes, or else the default.
fn targets(options: &Options, built_for: &BTreeSet<ArchName>) -> Result<Vec<Target>> {
    let toolkits = if options.toolkit.is_empty() { &[Toolkit::DEFAULT][..] } else { &options.toolkit };
    let mut targets = BTreeSet::new();
    for &toolkit in toolkits {
        let usable = || built_for.iter().copied().filter(|name| toolkit.compiles_for(name.arch));
        let ends = [usable().min(), usable().max()].map(|arch| arch.unwrap_or(Arch::DEFAULT.into()));
        for &arch in if options.arch.is_empty() { &ends[..] } else { &options.arch } {
            targets.insert(target::pair(toolkit, arch, "--")?);
        }
    }
    Ok(targets.into_iter().collect())
}

/// The half of the pair that is not given stays the same if it can. Findings that the start has too are hidden, so a
/// GPU that must be guessed is one that ran in lock step.
fn upgrade_start(options: &Options, to: Target) -> Result<Option<Target>> {
    let (toolkit, arch) = match (options.from_toolkit, options.from_arch) {
        (None, None) => return Ok(None),
        (Some(toolkit), Some(arch)) => (toolkit, arch),
        (Some(toolkit), None) if toolkit.compiles_for(Arch(to.arch)) => (toolkit, to.arch_name()),
        (Some(toolkit), None) => (toolkit, toolkit.most_forgiving_arch().map_or(to.arch_name(), ArchName::from)),
        (None, Some(name)) => (name.arch.last_toolkit().unwrap_or(Toolkit::of(to)).min(Toolkit::of(to)), name),
    };
    target::pair(toolkit, arch, "--from-").map(Some)
}

pub fn parse_json<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).into_diagnostic()
}
