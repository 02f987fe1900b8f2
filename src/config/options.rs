//! The settings as the user gives them, on the command line or in `warpmend.toml`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use serde::{Deserialize, Deserializer};

use crate::assumption::AssumptionId;
use crate::checkout::Checkout;
use crate::rewrite::Style;
use crate::rules::Rule;
use crate::target::{ArchName, Toolkit};

pub const FILE_NAME: &str = "warpmend.toml";
const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[command(next_help_heading = "Shared options")]
pub struct Options {
    #[arg(skip)]
    version: Option<u32>,

    /// Take each file's flags from this compile_commands.json, or from the one in this folder
    #[arg(short = 'p', long, value_name = "COMPILE_DB")]
    pub compile_db: Option<PathBuf>,

    /// Search this folder for headers, before the inferred ones
    #[arg(short = 'I', long, value_name = "DIR")]
    pub include: Vec<PathBuf>,

    /// Define a macro
    #[arg(short = 'D', long, value_name = "NAME[=VALUE]")]
    pub define: Vec<String>,

    /// Run only these rules; `default` and `all` name sets of them
    #[arg(long, value_name = "RULES", value_delimiter = ',')]
    pub select: Vec<Selector>,

    /// Leave out these rules
    #[arg(long, value_name = "RULES", value_delimiter = ',')]
    pub ignore: Vec<Selector>,

    /// The CUDA toolkits to check for [default: 13.0]
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    #[serde(deserialize_with = "one_or_more")]
    pub toolkit: Vec<Toolkit>,

    /// The GPU architectures to check for [default: sm_90]
    #[arg(long, value_name = "SM", value_delimiter = ',')]
    #[serde(deserialize_with = "one_or_more")]
    pub arch: Vec<ArchName>,

    /// Show only what an upgrade from this toolkit makes worse, with removed names and build files
    #[arg(long, value_name = "VERSION")]
    pub from_toolkit: Option<Toolkit>,

    /// Show only what an upgrade from this architecture makes worse
    #[arg(long, value_name = "SM")]
    pub from_arch: Option<ArchName>,

    /// What fixes are written with [default: groups]
    #[arg(long)]
    pub style: Option<StyleName>,

    /// Also take the fixes that are right only if their stated assumptions hold
    #[arg(long)]
    pub accept_assumptions: bool,

    /// Also take the fixes that rest on this kind of assumption
    #[arg(long, value_name = "ID", value_delimiter = ',', hide_possible_values = true)]
    pub assume: Vec<AssumptionId>,

    /// End with status 1 if any active code could not be analysed
    #[arg(long)]
    pub deny_unanalyzed: bool,

    /// Neither report nor edit the files that match, relative to the project root
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,

    /// The number of parser processes [default: one for each core]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,

    #[arg(skip)]
    pub block_shapes: Vec<BlockShape>,

    #[arg(skip)]
    pub kernel: BTreeMap<String, KernelOptions>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct KernelOptions {
    pub assume: Vec<AssumptionId>,
    pub block_shapes: Vec<BlockShape>,
}

impl Options {
    /// The root's `warpmend.toml`, if it has one.
    pub fn load(root: &Path, checkout: &Checkout) -> Result<Options> {
        let path = root.join(FILE_NAME);
        if path.symlink_metadata().is_err() {
            return Ok(Options::default());
        }
        let text = Self::read(&path, checkout).into_diagnostic();
        let mut options =
            text.and_then(|text| Self::parse(&text)).wrap_err_with(|| format!("cannot use {}", path.display()))?;
        for path in options.include.iter_mut().chain(&mut options.compile_db) {
            *path = root.join(&*path);
        }
        // Each is a process that may take gigabytes, so only the user may ask for more than there are cores.
        options.jobs = options.jobs.map(|jobs| jobs.min(std::thread::available_parallelism().unwrap_or(jobs)));
        Ok(options)
    }

    /// An error quotes the text, so a link must not lead to a file of another kind.
    fn read(path: &Path, checkout: &Checkout) -> std::io::Result<String> {
        if checkout.admit(path, |_| false)?.extension().is_none_or(|ending| ending != "toml") {
            return Err(std::io::Error::other("it is a link to a file that is not named *.toml"));
        }
        checkout.read(path, |_| false)
    }

    fn parse(text: &str) -> Result<Options> {
        // The version comes first, since a later format may have keys that this one refuses.
        let table: toml::Table = toml::from_str(text).into_diagnostic()?;
        if let Some(version) = table.get("version").and_then(toml::Value::as_integer)
            && version != i64::from(FORMAT_VERSION)
        {
            bail!("it has format version {version}, and this warpmend reads version {FORMAT_VERSION}");
        }
        toml::from_str(text).into_diagnostic()
    }

    /// The words that give these options again, but for `--accept-assumptions`, which each command decides anew.
    pub fn arguments(&self) -> Vec<String> {
        fn given<T: ToString>(name: &str, values: impl IntoIterator<Item = T>) -> Vec<String> {
            values.into_iter().flat_map(|value| [name.to_owned(), value.to_string()]).collect()
        }
        let style = self.style.and_then(|style| clap::ValueEnum::to_possible_value(&style));
        [
            given("-p", self.compile_db.iter().map(|path| path.display())),
            given("-I", self.include.iter().map(|path| path.display())),
            given("-D", &self.define),
            given("--select", self.select.iter().map(|selector| selector.name())),
            given("--ignore", self.ignore.iter().map(|selector| selector.name())),
            given("--toolkit", &self.toolkit),
            given("--arch", &self.arch),
            given("--from-toolkit", self.from_toolkit),
            given("--from-arch", self.from_arch),
            given("--style", style.iter().map(|style| style.get_name())),
            given("--assume", &self.assume),
            given("--exclude", &self.exclude),
        ]
        .concat()
    }

    /// The command line over the file: choices replace the file's, and lists of paths, macros and exceptions add to it.
    pub fn over(self, file: Options) -> Options {
        fn either<T>(given: Vec<T>, file: Vec<T>) -> Vec<T> {
            if given.is_empty() { file } else { given }
        }
        // A rule that the command line selects by name runs even if the file ignores it.
        let ignored_by_file = file.ignore.iter().filter(|ignored| !self.select.contains(ignored));
        Options {
            ignore: ignored_by_file.chain(&self.ignore).copied().collect(),
            compile_db: self.compile_db.or(file.compile_db),
            include: [self.include, file.include].concat(),
            define: [file.define, self.define].concat(),
            select: either(self.select, file.select),
            toolkit: either(self.toolkit, file.toolkit),
            arch: either(self.arch, file.arch),
            from_toolkit: self.from_toolkit.or(file.from_toolkit),
            from_arch: self.from_arch.or(file.from_arch),
            style: self.style.or(file.style),
            accept_assumptions: self.accept_assumptions || file.accept_assumptions,
            assume: [file.assume, self.assume].concat(),
            deny_unanalyzed: self.deny_unanalyzed || file.deny_unanalyzed,
            exclude: [file.exclude, self.exclude].concat(),
            jobs: self.jobs.or(file.jobs),
            ..file
        }
    }
}

fn one_or_more<'de, D, T>(input: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: TryFrom<String, Error = String>,
{
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a quoted string, or a list of them")]
    enum Given {
        One(String),
        More(Vec<String>),
    }
    let texts = match Given::deserialize(input)? {
        Given::One(text) => vec![text],
        Given::More(texts) => texts,
    };
    texts.into_iter().map(|text| T::try_from(text).map_err(serde::de::Error::custom)).collect()
}

#[derive(Clone, Copy, Debug, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StyleName {
    /// Cooperative groups
    Groups,
    /// The `*_sync` intrinsics, which need no header
    Intrinsics,
}

impl From<StyleName> for Style {
    fn from(name: StyleName) -> Style {
        match name {
            StyleName::Groups => Style::Groups,
            StyleName::Intrinsics => Style::Intrinsics,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Selector {
    All,
    Default,
    One(Rule),
}

impl Selector {
    fn name(self) -> &'static str {
        match self {
            Selector::All => "all",
            Selector::Default => "default",
            Selector::One(rule) => rule.name(),
        }
    }

    pub fn covers(self, rule: Rule) -> bool {
        match self {
            Selector::All => true,
            Selector::Default => rule.on_by_default(),
            Selector::One(one) => one == rule,
        }
    }
}

pub fn rule_named(name: &str) -> Result<Rule, String> {
    let rule = Rule::ALL.into_iter().find(|rule| rule.name() == name);
    rule.ok_or_else(|| format!("unknown rule `{name}`; the rules are {}", Rule::ALL.map(Rule::name).join(", ")))
}

impl std::str::FromStr for Selector {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.trim() {
            "all" => Ok(Selector::All),
            "default" => Ok(Selector::Default),
            name => rule_named(name).map(Selector::One),
        }
    }
}

impl TryFrom<String> for Selector {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Extents")]
pub struct BlockShape(pub [u32; 3]);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a block shape, such as 256 or [32, 8]")]
enum Extents {
    One(u32),
    More(Vec<u32>),
}

impl TryFrom<Extents> for BlockShape {
    type Error = &'static str;

    fn try_from(extents: Extents) -> Result<Self, Self::Error> {
        let shape = match extents {
            Extents::One(x) => [x, 1, 1],
            Extents::More(extents) => match extents[..] {
                [x] => [x, 1, 1],
                [x, y] => [x, y, 1],
                [x, y, z] => [x, y, z],
                _ => return Err("a block shape has one to three extents"),
            },
        };
        match shape.into_iter().fold(1, u32::saturating_mul) {
            1..=1024 => Ok(BlockShape(shape)),
            _ => Err("a block has from 1 to 1024 threads"),
        }
    }
}
