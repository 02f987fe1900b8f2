//! What the rest of the tree would make of `cooperative_groups.h` in one of its files.
//!
//! Includes are followed by file name alone and in every branch, so no build is overlooked.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use bstr::ByteSlice;

use super::Input;
use super::syntax::{Lexed, Token, TokenKind};
use crate::sema::graph::reachable;
use crate::source::{FileId, Span};

pub const HEADER: &str = "cooperative_groups.h";
pub const NAMESPACE: &str = "cooperative_groups";

/// The header declares these at file scope, through `cuda_fp16.h`.
const HALF_TYPES: &[&str] = &["half", "half2", "__half", "__half2", "nv_bfloat16", "nv_bfloat162", "__nv_bfloat16"];
const NAMESPACES: &[&str] = &["nv", "cuda"];
/// Before CUDA 9 these worked on the bits in an `unsigned short`. With the header, such calls become numeric casts.
const HALF_FUNCTIONS: &[&str] = &["__float2half_rn", "__half2float"];
/// How the names of the settings start that the header reads.
const SETTINGS: &[&str] =
    &["__CUDA_NO_", "__CUDA_FP16", "CUDA_NO_", "_CG_", "_CCCL_", "CCCL_", "_LIBCUDACXX_", "LIBCUDACXX_"];

/// The answers that take a search of the whole tree.
#[derive(Default)]
pub struct Includes {
    alias_is_free: OnceCell<bool>,
    /// By file name, the files that may include it.
    includers: OnceCell<BTreeMap<Vec<u8>, BTreeSet<FileId>>>,
    by_name: OnceCell<BTreeMap<Vec<u8>, Vec<FileId>>>,
    contents: RefCell<BTreeMap<FileId, Rc<Contents>>>,
    takes_header: RefCell<BTreeMap<FileId, bool>>,
}

/// What one file holds that matters to the header.
#[derive(Default)]
struct Contents {
    includes: Vec<Vec<u8>>,
    /// A macro that may break the header if that comes after it.
    has_breaking_macro: bool,
    /// A setting that is lost if the header comes before it, or a name that the header takes.
    clashes: bool,
    /// The same, unless the build has the real `half` already.
    has_own_half: bool,
}

pub fn whole(file: FileId) -> Span {
    Span { file, start: 0, end: u32::MAX }
}

pub fn is_directive(token: &Token, name: &str) -> bool {
    token.directive().next() == Some(name.as_bytes())
}

/// Whether the header, or one that it includes, may spell that name, as it does `T`, `OK`, `size` and `numThreads`.
fn may_break(name: &[u8]) -> bool {
    name.iter().any(u8::is_ascii_lowercase) || name.len() == 1 && name != b"N" || matches!(name, b"OK" | b"YYY")
}

fn defined_name<'t>(token: &Token<'t>) -> Option<&'t [u8]> {
    token.directive().nth(1).filter(|_| is_directive(token, "define"))
}

/// The name of the file that a directive includes, without its folder.
fn included_name<'t>(token: &Token<'t>) -> Option<&'t [u8]> {
    quoted_name(token.text).filter(|_| is_directive(token, "include"))
}

fn quoted_name(text: &[u8]) -> Option<&[u8]> {
    let path = text.split(|byte| matches!(byte, b'"' | b'<' | b'>')).nth(1)?;
    path.rsplit(|byte| matches!(byte, b'/' | b'\\')).next()
}

impl Contents {
    fn of(tokens: &[Token]) -> Contents {
        let (mut contents, mut depth) = (Contents::default(), 0);
        for (at, token) in tokens.iter().enumerate() {
            depth += token.nesting();
            contents.includes.extend(included_name(token).map(<[u8]>::to_vec));
            if let Some(name) = defined_name(token) {
                contents.has_breaking_macro |= may_break(name);
                contents.clashes |= SETTINGS.iter().any(|start| name.starts_with_str(start));
            }
            let is_named = || {
                let declares = ["namespace", "struct", "class", "union", "enum", "using", "::"];
                let is_typedef =
                    tokens[..at].iter().rev().take_while(|it| !it.is(";")).take(8).any(|it| it.is("typedef"));
                depth == 0 || is_typedef || tokens[..at].last().is_some_and(|before| before.is_any(&declares))
            };
            contents.clashes |= token.is_any(NAMESPACES) && is_named();
            contents.has_own_half |= token.is_any(HALF_TYPES) && is_named() || token.is_any(HALF_FUNCTIONS);
        }
        contents
    }
}

impl Input<'_> {
    /// Whether the header can be put at the top of a file, and change nothing else.
    pub(super) fn takes_header(&self, file: FileId) -> bool {
        let decide = || {
            let includers = reachable([file], |file| self.possible_includers(self.name_of(file)));
            !self.command_line_macros.iter().any(|name| may_break(name.as_bytes()))
                && !self.follows_breaking_macro(file)
                && !includers.iter().any(|&included| self.is_included_badly(included))
                && !self.clashes(includers)
        };
        *self.includes.takes_header.borrow_mut().entry(file).or_insert_with(decide)
    }

    /// No file uses `cg` for anything else.
    pub(super) fn alias_is_free(&self) -> bool {
        *self.includes.alias_is_free.get_or_init(|| {
            let in_word = |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
            let sources = self.sources;
            let mut suspects = sources.iter().filter(|(_, source)| {
                let bytes = &source.bytes;
                bytes.find_iter("cg").any(|at| !in_word(bytes.get(at + 2)) && !in_word(bytes.get(at.wrapping_sub(1))))
            });
            !self.command_line_macros.iter().any(|name| name == "cg")
                && suspects.all(|(file, _)| {
                    let tokens: Vec<_> = sources.all_tokens(whole(file)).collect();
                    !tokens.iter().any(|token| is_directive(token, "define") && token.directive().nth(1) == Some(b"cg"))
                        && tokens
                            .windows(3)
                            .all(|it| !it[0].is("cg") || it[1].is("::") || (it[1].is("=") && it[2].is(NAMESPACE)))
                })
        })
    }

    fn follows_breaking_macro(&self, file: FileId) -> bool {
        self.units.iter().any(|unit| {
            let Some(place) = unit.includes.iter().position(|include| include.file == Some(file)) else { return false };
            unit.macros.iter().any(|known| known.includes_before as usize <= place && may_break(known.name.as_bytes()))
        })
    }

    fn clashes(&self, includers: Vec<FileId>) -> bool {
        let all = Vec::from_iter(self.with_includes(includers, b"").into_iter().map(|file| self.contents(file)));
        let has_real_half = all.iter().flat_map(|it| &it.includes).any(|name| name == b"cuda_fp16.h");
        all.iter().any(|contents| contents.clashes || contents.has_own_half && !has_real_half)
    }

    /// Whether any file, parsed or not, includes this one inside braces or after a macro that breaks the header.
    fn is_included_badly(&self, file: FileId) -> bool {
        let name = self.name_of(file);
        for includer in self.possible_includers(name).filter(|&includer| includer != file) {
            let (mut depth, mut is_broken, mut earlier) = (0, false, Vec::new());
            for token in self.sources.all_tokens(whole(includer)) {
                depth += token.nesting();
                is_broken |= defined_name(&token).is_some_and(may_break);
                match included_name(&token) {
                    Some(other) if other != name => earlier.extend(self.files_named(other)),
                    Some(_) if depth > 0 || is_broken => return true,
                    Some(_) => {
                        let read_before = self.with_includes(earlier.clone(), name);
                        if read_before.into_iter().any(|file| self.contents(file).has_breaking_macro) {
                            return true;
                        }
                    }
                    None => {}
                }
            }
        }
        false
    }

    /// The files and all that they include, short of those named `stop`.
    fn with_includes(&self, files: Vec<FileId>, stop: &[u8]) -> Vec<FileId> {
        reachable(files, |file| {
            let contents = self.contents(file);
            Vec::from_iter(contents.includes.iter().filter(|name| *name != stop).flat_map(|it| self.files_named(it)))
        })
    }

    fn contents(&self, file: FileId) -> Rc<Contents> {
        let read = || {
            let tokens = self.sources.all_tokens(whole(file)).filter(|token| token.kind != TokenKind::Comment);
            Rc::new(Contents::of(&Vec::from_iter(tokens)))
        };
        self.includes.contents.borrow_mut().entry(file).or_insert_with(read).clone()
    }

    fn name_of(&self, file: FileId) -> &[u8] {
        self.sources.get(file).and_then(|source| source.path.file_name()).unwrap_or_default().as_encoded_bytes()
    }

    fn files_named(&self, name: &[u8]) -> impl Iterator<Item = FileId> {
        let by_name = self.includes.by_name.get_or_init(|| {
            let mut by_name = BTreeMap::<_, Vec<_>>::new();
            self.sources.iter().for_each(|(id, _)| by_name.entry(self.name_of(id).to_vec()).or_default().push(id));
            by_name
        });
        by_name.get(name).into_iter().flatten().copied()
    }

    fn possible_includers(&self, name: &[u8]) -> impl Iterator<Item = FileId> {
        const LONGEST_DIRECTIVE: usize = 4096;
        let includers = self.includes.includers.get_or_init(|| {
            let mut includers = BTreeMap::<_, BTreeSet<_>>::new();
            for (id, source) in self.sources.iter() {
                let tails = source.bytes.find_iter("include").map(|at| &source.bytes[at..]);
                for name in tails.filter_map(|tail| quoted_name(&tail[..tail.len().min(LONGEST_DIRECTIVE)])) {
                    includers.entry(name.to_vec()).or_default().insert(id);
                }
            }
            includers
        });
        includers.get(name).into_iter().flatten().copied()
    }
}
