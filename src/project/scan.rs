//! What the tokens of one file say, with no preprocessing: its directives, declarations and sites.

use std::cell::OnceCell;
use std::ops::{BitOr, BitOrAssign, Range};
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};

use super::lexer::{Key, Kind, Lexer, Token, closing};
use super::optional::Reach;
use super::outline::{self, Item};
use super::patches::{self, Patch};
use super::unread;
use crate::builtins::{self, Builtin, Meaning};
use crate::ir::{Intrinsic, Operation, ptx};

/// The signs of CUDA in a piece of text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signs(u8);

impl Signs {
    pub const NONE: Signs = Signs(0);
    pub const KERNEL: Signs = Signs(1);
    pub const DEVICE: Signs = Signs(2);
    /// `threadIdx` and its kin.
    pub const THREAD: Signs = Signs(4);
    pub const SHARED: Signs = Signs(8);
    pub const SITE: Signs = Signs(16);
    pub const LAUNCH: Signs = Signs(32);
    pub const VOLATILE: Signs = Signs(64);
    pub const HOST: Signs = Signs(128);
    pub const DEVICE_CODE: Signs = Signs(31);
    pub const CUDA: Signs = Signs(63);
    /// All but `DEVICE` and `HOST`.
    pub const OF_THREADS: Signs = Signs(125);

    pub fn any(self, of: Signs) -> bool {
        self.0 & of.0 != 0
    }

    pub(super) fn of(tokens: &[Token]) -> Signs {
        let sign = |at: usize| match tokens[at].text {
            b"__global__" => Signs::KERNEL,
            b"__device__" => Signs::DEVICE,
            b"threadIdx" | b"blockIdx" => Signs::THREAD,
            b"__shared__" | b"HIP_DYNAMIC_SHARED" => Signs::SHARED,
            b"volatile" => Signs::VOLATILE,
            b"__host__" => Signs::HOST,
            b"cudaLaunchKernel" | b"cudaLaunchCooperativeKernel" | b"cudaLaunchKernelEx" | b"hipLaunchKernelGGL" => {
                Signs::LAUNCH
            }
            b"<<" if patches::opens_launch(tokens, at) => Signs::LAUNCH,
            _ if is_site(tokens, at) => Signs::SITE,
            _ => Signs::NONE,
        };
        (0..tokens.len()).map(sign).fold(Signs::NONE, BitOr::bitor)
    }
}

impl BitOr for Signs {
    type Output = Signs;

    fn bitor(self, other: Signs) -> Signs {
        Signs(self.0 | other.0)
    }
}

impl BitOrAssign for Signs {
    fn bitor_assign(&mut self, other: Signs) {
        self.0 |= other.0;
    }
}

#[derive(Clone, Debug)]
pub struct IncludeLine {
    /// The name with its quotes or angle brackets.
    pub at: Range<u32>,
    pub spelled: String,
    pub angled: bool,
}

#[derive(Clone, Debug)]
pub struct Define {
    pub name: Key,
    pub spelled: Box<[u8]>,
    /// From the name to the end of the body.
    pub at: Range<u32>,
    pub signs: Signs,
    /// It stands for the `<<<...>>>` of a launch.
    pub configures: bool,
    /// Its body is a use of this macro, if that is one, and nothing else.
    pub forwards_to: Option<Key>,
    pub reach: Reach,
    /// It joins tokens into a name.
    pub pastes: bool,
    pub mentions: Box<[Key]>,
}

/// One arm of an `#if`.
#[derive(Clone, Debug)]
pub struct Branch {
    /// The directive that opens it.
    pub directive: Range<u32>,
    pub end: u32,
    /// The arm before it in the same `#if`.
    pub previous: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Scan {
    pub includes: Vec<IncludeLine>,
    pub defines: Vec<Define>,
    pub directives: Vec<Range<u32>>,
    /// In the order in which they open.
    pub branches: Vec<Branch>,

    pub items: Vec<Item>,
    /// The functions that are declared inside the bodies of others.
    pub local_prototypes: Vec<Key>,
    /// The name of each barrier and warp intrinsic, or the string that holds one in PTX.
    pub sites: Vec<Range<u32>>,
    pub patches: Vec<Patch>,
    /// UTF-16 or UTF-32. Only `sites` is filled, or holds the first sign of CUDA where there is no site.
    pub wide: bool,
    /// The first device code in a string.
    pub quoted_cuda: Option<Range<u32>>,
    /// A bug ended the scan, so nothing is known of the file.
    pub failed: bool,
}

/// A macro that the compiler, the toolkit or the platform decides, and no build.
pub fn is_predefined(name: &[u8]) -> bool {
    let is_version = matches!(name, b"CUDA_VERSION" | b"CUDART_VERSION");
    let has = |words: &[&[u8]]| name.split(|&byte| byte == b'_').any(|part| words.contains(&part));
    let is_foreign = has(&[b"HIP", b"ROCM", b"WIN32", b"WIN64", b"DOXYGEN", b"EMULATION"]);
    // The compiler defines these from its options.
    let is_option = has(&[b"SANITIZE", b"OPTIMIZE", b"DEBUG", b"RDC", b"MATH"]);
    is_version || is_foreign || name.starts_with(b"__") && !is_option || name.starts_with(b"_MSC")
}

fn is_site(tokens: &[Token], at: usize) -> bool {
    let token = &tokens[at];
    match token.kind {
        Kind::Word if token.text.starts_with(b"__") => {
            let is_member = at > 0 && matches!(tokens[at - 1].text, b"." | b"->");
            !is_member && std::str::from_utf8(token.text).is_ok_and(|name| Intrinsic::named(name).is_some())
        }
        Kind::String => {
            let mut statement = tokens[..at].iter().rev().take(256).take_while(|token| !token.is(";"));
            statement.any(|token| matches!(token.text, b"asm" | b"__asm" | b"__asm__"))
                && ptx::opcodes(token.text).any(|(_, word)| word.intrinsic().is_some())
        }
        _ => false,
    }
}

/// `g.sync()`, `cg::reduce(...)`, `BlockScan(s).InclusiveSum(...)` and the like, which are sites only in device code.
fn is_group_site(tokens: &[Token], at: usize, uses_cub: bool) -> bool {
    let (name, takes_operand) = match tokens[at..] {
        [name, open, next, ..] if name.is_word() && open.is("(") => {
            (std::str::from_utf8(name.text).unwrap_or_default(), !next.is(")"))
        }
        _ => return false,
    };
    let folds = |row: &Builtin| matches!(row.meaning, Some(Meaning::Reduce | Meaning::Scan));
    match tokens[..at] {
        [.., qualifier, colons] if colons.is("::") && matches!(qualifier.text, b"cg" | b"cooperative_groups") => {
            name == "sync" || builtins::of_group(name).is_some_and(folds)
        }
        [.., dot] if dot.is(".") => {
            let is_collective = uses_cub && builtins::of_collective(name).is_some_and(folds);
            name == "sync" || takes_operand && (is_collective || Operation::named(name).is_some())
        }
        [.., before] => {
            let is_call = before.is("return") || !before.is_word() && !matches!(before.text, b"::" | b"->");
            is_call && takes_operand && Intrinsic::is_alias(name)
        }
        [] => false,
    }
}

/// The name that `extern int f(...);` or `__device__ int f(...);` declares, if such a statement starts here.
fn prototype(tokens: &[Token], at: usize) -> Option<Key> {
    if at == 0 || !matches!(tokens[at].text, b"extern" | b"__device__") || tokens[at - 1].is("]") {
        return None;
    }
    let open = (at..tokens.len()).find(|&at| matches!(tokens[at].text, b"(" | b";" | b"=" | b"[" | b"{"))?;
    let is_declared = tokens[open].is("(") && tokens.get(closing(tokens, open)? + 1)?.is(";");
    is_declared.then(|| Key::of(tokens[open - 1].text))
}

pub(super) fn mentions(tokens: &[Token]) -> Box<[Key]> {
    let mut keys: Vec<Key> = tokens.iter().filter(|token| token.is_word()).map(|token| Key::of(token.text)).collect();
    keys.sort_unstable();
    keys.dedup();
    keys.into()
}

/// The header name that opens `tokens`, with its quotes or angle brackets.
fn header_name(tokens: &[Token]) -> Option<Range<u32>> {
    let first = tokens.first()?;
    let last = match first.text {
        [b'"', _, .., b'"'] => first,
        b"<" => tokens.iter().find(|token| token.is(">"))?,
        _ => return None,
    };
    Some(first.start..last.end())
}

/// An `#if` whose `#endif` is still to come.
struct OpenIf {
    branch: usize,
    first_token: usize,
    /// `#if 0`, whose text need not be code.
    dead: bool,
    braces_taken: bool,
}

#[derive(Default)]
struct Scanner<'a> {
    bytes: &'a [u8],
    scan: Scan,
    code: Vec<Token<'a>>,
    open: Vec<OpenIf>,
    /// Where an arm opens or closes more braces than it should, or a file is included.
    uneven: Vec<u32>,
    compiles_strings: OnceCell<bool>,
}

impl<'a> Scanner<'a> {
    fn spelled(&self, name: &Range<u32>) -> String {
        String::from_utf8_lossy(&self.bytes[name.start as usize + 1..name.end as usize - 1]).into_owned()
    }

    fn note_sites(&mut self, tokens: &[Token]) {
        let sites = (0..tokens.len()).filter(|&at| is_site(tokens, at));
        self.scan.sites.extend(sites.map(|at| tokens[at].start..tokens[at].end()));
    }

    fn note_strings(&mut self, tokens: &[Token]) {
        for token in tokens.iter().filter(|token| token.kind == Kind::String) {
            if self.scan.quoted_cuda.is_none() {
                let found = unread::first_device_code(token.text);
                let found = found.filter(|_| {
                    *self.compiles_strings.get_or_init(|| unread::compiles_strings(self.bytes))
                        || unread::declares_device_code(token.text)
                });
                self.scan.quoted_cuda = found.map(|at| token.start + at.start..token.start + at.end);
            }
        }
    }

    fn directive(&mut self, line: &[Token<'a>]) {
        let at = line[0].start..line[line.len() - 1].end();
        self.scan.directives.push(at.clone());
        let [_, name, rest @ ..] = line else { return };
        match name.text {
            b"include" | b"include_next" | b"import" => {
                self.uneven.push(at.start);
                if let Some(at) = header_name(rest) {
                    self.scan.includes.push(IncludeLine { spelled: self.spelled(&at), angled: rest[0].is("<"), at });
                }
            }
            b"define" if !rest.is_empty() => self.define(rest),
            b"if" | b"ifdef" | b"ifndef" => {
                let dead = name.is("if") && matches!(rest, [only] if only.is("0"));
                let branch = self.open_branch(at, None);
                self.open.push(OpenIf { branch, first_token: self.code.len(), dead, braces_taken: false });
            }
            b"elif" | b"else" | b"elifdef" | b"elifndef" => {
                if let Some(closed) = self.close_branch(at.start) {
                    let branch = self.open_branch(at, Some(closed.branch));
                    self.open.push(OpenIf { branch, first_token: self.code.len(), dead: false, ..closed });
                }
            }
            b"endif" => drop(self.close_branch(at.start)),
            // A malformed loop hint makes clang drop the loop, and no hint matters here.
            b"pragma" if rest.first().is_some_and(|word| word.is("unroll")) && rest.len() > 1 => {
                self.scan.patches.push(Patch::blank(rest[1].start..at.end));
            }
            _ => {}
        }
    }

    fn define(&mut self, tokens: &[Token<'a>]) {
        let (name, body) = (&tokens[0], &tokens[1..]);
        self.note_sites(body);
        self.note_strings(body);
        // nvcc lets a macro expand to a `#pragma` line, and clang does not.
        if matches!(body, [hash, word, ..] if hash.is("#") && word.is("pragma")) {
            self.scan.patches.push(Patch::blank(body[0].start..body[body.len() - 1].end()));
        }
        patches::find(self.bytes, tokens, true, &mut self.scan.patches);
        let configures = patches::configuration_start(tokens).is_some();
        let forwards_to = match &tokens[patches::body_start(tokens)..] {
            [only] => Some(only),
            call @ [name, open, ..] if open.is("(") && closing(call, 1) == Some(call.len() - 1) => Some(name),
            _ => None,
        };
        self.scan.defines.push(Define {
            name: Key::of(name.text),
            spelled: name.text.into(),
            reach: Reach::of(body),
            pastes: body.windows(2).any(|pair| !pair[0].is(",") && pair[1].is("##")),
            at: name.start..tokens[tokens.len() - 1].end(),
            signs: if configures { Signs::LAUNCH } else { Signs::of(body) },
            configures,
            forwards_to: forwards_to.map(|name| Key::of(name.text)),
            mentions: mentions(body),
        });
    }

    fn open_branch(&mut self, directive: Range<u32>, previous: Option<usize>) -> usize {
        self.scan.branches.push(Branch { directive, end: self.bytes.len() as u32, previous });
        self.scan.branches.len() - 1
    }

    /// Where several arms each open the same block, only the first one's braces count.
    fn close_branch(&mut self, at: u32) -> Option<OpenIf> {
        let mut closed = self.open.pop()?;
        self.scan.branches[closed.branch].end = at;
        let first = closed.first_token.min(self.code.len());
        let depth =
            |token: &Token| i32::from(matches!(token.text, b"{" | b"(")) - i32::from(matches!(token.text, b"}" | b")"));
        if closed.dead {
            let dead = self.code.split_off(first);
            self.note_sites(&dead);
        } else if self.code[first..].iter().map(depth).sum::<i32>() != 0 {
            self.uneven.push(at);
            if std::mem::replace(&mut closed.braces_taken, true) {
                let arm = self.code.split_off(first);
                patches::find(self.bytes, &arm, false, &mut self.scan.patches);
                self.code.extend(arm.into_iter().filter(|token| depth(token) == 0 && !token.is("<<")));
            }
        }
        Some(closed)
    }

    fn finish(mut self) -> Scan {
        let code = std::mem::take(&mut self.code);
        self.note_sites(&code);
        self.note_strings(&code);
        patches::find(self.bytes, &code, false, &mut self.scan.patches);
        let mut scan = self.scan;
        scan.items = outline::items(&code, &self.uneven, &scan.directives);
        scan.forget_host_methods(self.bytes);
        for item in &mut scan.items {
            if item.signs.any(Signs::DEVICE_CODE) && !item.signs.any(Signs::LAUNCH) {
                let from = code.partition_point(|token| token.start < item.at.start);
                let tokens = &code[from..code.partition_point(|token| token.start < item.at.end)];
                if let Some(body) = &item.body {
                    let inside = (0..tokens.len()).filter(|&at| tokens[at].start > body.start);
                    scan.local_prototypes.extend(inside.filter_map(|at| prototype(tokens, at)));
                }
                let uses_cub = ["BlockReduce", "BlockScan", "WarpReduce", "WarpScan"]
                    .iter()
                    .any(|name| item.mentions(Key::of(name)));
                for at in (0..tokens.len()).filter(|&at| is_group_site(tokens, at, uses_cub)) {
                    scan.sites.push(tokens[at].start..tokens[at].end());
                    item.signs |= Signs::SITE;
                }
            }
        }
        // A project's own overload of an intrinsic is declared here, not called.
        let mut declared: Vec<u32> =
            scan.items.iter().filter(|item| item.is_function).map(|item| item.name_at.start).collect();
        declared.sort_unstable();
        scan.sites.retain(|site| declared.binary_search(&site.start).is_err());
        let mut sites = std::mem::take(&mut scan.sites);
        sites.retain(|site| !scan.is_mere_mention(site, &code));
        sites.sort_by_key(|site| site.start);
        scan.sites = sites;
        scan.patches.sort_by_key(|patch| patch.start);
        scan
    }
}

impl Scan {
    /// A bug that one file sets off costs only that file.
    pub fn of(bytes: &[u8]) -> Scan {
        Scan::guarded(|| Scan::read(bytes))
    }

    pub(super) fn guarded(work: impl FnOnce() -> Scan) -> Scan {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Scan { failed: true, ..Scan::default() })
    }

    fn read(bytes: &[u8]) -> Scan {
        let start = &bytes[..bytes.len().min(256)];
        if memchr::memchr_iter(0, start).count() * 3 > start.len()
            || matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
        {
            return Scan::of_wide(bytes);
        }
        let mut scanner = Scanner { bytes, ..Scanner::default() };
        let mut lexer = Lexer::new(bytes);
        let mut line = Vec::new();
        for token in lexer.by_ref() {
            if token.opens_line && !line.is_empty() {
                scanner.directive(&line);
                line.clear();
            }
            if token.opens_directive() || !line.is_empty() {
                line.push(token);
            } else {
                scanner.code.push(token);
            }
        }
        if !line.is_empty() {
            scanner.directive(&line);
        }
        scanner.scan.patches.extend(lexer.trail_bytes.iter().map(|&at| Patch::blank(at..at + 1)));
        scanner.finish()
    }

    fn of_wide(bytes: &[u8]) -> Scan {
        let kept = || bytes.iter().zip(0u32..).filter(|(byte, _)| (1..0x80).contains(*byte));
        let (narrow, offsets): (Vec<u8>, Vec<u32>) = kept().unzip();
        let Scan { mut sites, items, .. } = Scan::read(&narrow);
        if sites.is_empty() {
            sites.extend(items.iter().find(|item| item.signs.any(Signs::CUDA)).map(|item| item.name_at.clone()));
        }
        let widen = |site: Range<u32>| offsets[site.start as usize]..offsets[site.end as usize - 1] + 1;
        Scan { sites: sites.into_iter().map(widen).collect(), wide: true, ..Scan::default() }
    }

    /// Adds the patches for the uses of macros that configure a launch, which any file may define.
    pub(super) fn patch_launches(&mut self, bytes: &[u8], macros: &[Key]) {
        let mut mentions =
            self.items.iter().map(|item| &item.mentions).chain(self.defines.iter().map(|it| &it.mentions));
        if !macros.is_empty() && mentions.any(|names| macros.iter().any(|name| names.binary_search(name).is_ok())) {
            self.patches.extend(patches::of_configuring_macros(bytes, macros));
            self.patches.sort_by_key(|patch| patch.start);
        }
    }

    /// Launches are made by the compiler's host pass, so tests in the functions that make them get its answers.
    pub(super) fn patch_host_tests(&mut self, bytes: &[u8]) {
        let mut found = Vec::new();
        for Branch { directive, .. } in &self.branches {
            let launcher = self.item_at(directive.start).filter(|item| item.only_launches());
            if launcher.and_then(|item| item.body.as_ref()).is_some_and(|body| body.contains(&directive.start)) {
                let words = Lexer::within(bytes, directive.start as usize..directive.end as usize);
                found.extend(words.filter(|word| word.is("__CUDA_ARCH__")).map(|word| Patch::undefined(&word)));
            }
        }
        if !found.is_empty() {
            self.patches.extend(found);
            self.patches.sort_by_key(|patch| patch.start);
        }
    }

    /// A class of the host may have a method with the name of an intrinsic, which its other methods then call.
    fn forget_host_methods(&mut self, bytes: &[u8]) {
        let text = |range: &Range<u32>| &bytes[range.start as usize..range.end as usize];
        let on_host = |item: &Item| !item.signs.any(Signs::KERNEL | Signs::DEVICE | Signs::THREAD | Signs::SHARED);
        let mut methods = Vec::new();
        for item in self.items.iter().filter(|item| item.is_function && item.signs.any(Signs::SITE) && on_host(item)) {
            if let Some(class) = item.class.as_ref().filter(|_| self.sites.contains(&item.name_at)) {
                methods.push((text(class), text(&item.name_at)));
            }
        }
        if methods.is_empty() {
            return;
        }
        for item in self.items.iter_mut().filter(|item| on_host(item)) {
            let Some(class) = item.class.as_ref().map(text) else { continue };
            self.sites.retain(|site| !item.at.contains(&site.start) || !methods.contains(&(class, text(site))));
            if !self.sites.iter().any(|site| item.at.contains(&site.start)) {
                item.signs.0 &= !Signs::SITE.0;
            }
        }
    }

    /// Whether a name stands outside any function and macro with no call, as in `using ::__shfl;`.
    fn is_mere_mention(&self, site: &Range<u32>, code: &[Token]) -> bool {
        let Ok(at) = code.binary_search_by_key(&site.start, |token| token.start) else { return false };
        let is_called = code.get(at + 1).is_some_and(|next| next.is("(") || next.is("<"));
        code[at].is_word() && !is_called && self.item_at(site.start).is_some_and(|item| !item.is_function)
    }

    pub fn holds_cuda(&self) -> bool {
        let signs = |item: &Item| if item.is_function { Signs::CUDA } else { Signs::KERNEL };
        !self.sites.is_empty() || self.items.iter().any(|item| item.signs.any(signs(item)))
    }

    pub fn item_at(&self, offset: u32) -> Option<&Item> {
        let after = self.items.partition_point(|item| item.at.start <= offset);
        self.items[..after].last().filter(|item| item.at.contains(&offset))
    }

    /// Whether a place lies in no declaration and in no class.
    pub fn is_between_declarations(&self, offset: u32) -> bool {
        let next = self.items.get(self.items.partition_point(|item| item.at.end <= offset));
        next.is_none_or(|item| offset < item.at.start && item.within.is_none() && !item.closes_class)
    }

    /// The innermost optional declaration that holds a place.
    pub fn optional_at(&self, offset: u32) -> Option<Range<u32>> {
        let classes = |item: &&Item| item.within.map(|class| &self.items[class as usize]);
        let mut around = std::iter::successors(self.item_at(offset), classes);
        around.find_map(|item| Some(item.at.start..item.optional.as_ref()?.end))
    }

    pub fn define_at(&self, offset: u32) -> Option<&Define> {
        let after = self.defines.partition_point(|define| define.at.start <= offset);
        self.defines[..after].last().filter(|define| define.at.contains(&offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_marks_the_file_and_goes_no_further() {
        assert!(Scan::guarded(|| panic!("a bug")).failed);
        assert!(!Scan::of(b"__global__ void k() {}").failed);
    }
}
