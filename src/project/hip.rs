//! Tells HIP from CUDA. In HIP the mask-less intrinsics are right, a wavefront may have 64 lanes, and the headers that
//! a fix includes do not exist.
//!
//! A file is HIP if its name says so, or if every build of it includes a header of HIP. One that does so only under
//! an `#if` has a CUDA build too, and so has a `.cu` file that calls no mask-less intrinsic: HIP builds for NVIDIA.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::kinds::ends_in;
use super::lexer::{Key, Lexer};
use super::scan::{Branch, IncludeLine, Scan};
use crate::builtins::Intrinsic;
use crate::source::{FileId, SourceFile, Sources};

#[derive(Clone, Debug, Default)]
pub struct Hip {
    pub only: BTreeSet<FileId>,
    /// CUDA headers that HIP compiles too, with no branch for it. A fix there would break that build.
    pub shared: BTreeSet<FileId>,
}

/// What each of a file's `#include` lines means.
type Included = Vec<Option<FileId>>;

impl Hip {
    pub(super) fn find(
        sources: &Sources,
        scans: &BTreeMap<FileId, Scan>,
        resolve: impl Fn(FileId, &SourceFile) -> Included,
    ) -> Hip {
        let mut hip = Hip::default();
        let says_so = |(id, file): &(FileId, &SourceFile)| is_hip_itself(file, &scans[id], || resolve(*id, file));
        let mut pending = Vec::from_iter(sources.iter().filter(says_so).map(|(id, _)| id));
        if pending.is_empty() {
            return hip;
        }
        let included = BTreeMap::from_iter(sources.iter().map(|(id, file)| (id, resolve(id, file))));
        // For each header: who includes it, and whether in every build.
        let mut includers = BTreeMap::<FileId, Vec<(FileId, bool)>>::new();
        for (id, file) in sources.iter() {
            let scan = &scans[&id];
            for (line, header) in scan.includes.iter().zip(&included[&id]) {
                if let Some(header) = header {
                    includers.entry(*header).or_default().push((id, is_unconditional(file, scan, line)));
                }
            }
        }
        while let Some(file) = pending.pop() {
            let is_for_both = sources.get(file).is_some_and(builds_for_nvidia);
            if if is_for_both { hip.shared.insert(file) } else { hip.only.insert(file) } {
                let always = includers.get(&file).into_iter().flatten().filter(|(_, always)| *always);
                pending.extend(always.map(|(includer, _)| *includer));
            }
        }
        hip.add_headers(sources, &included, &includers);
        hip
    }

    /// A header that only HIP includes, and that never speaks of CUDA, is HIP too.
    fn add_headers(
        &mut self,
        sources: &Sources,
        included: &BTreeMap<FileId, Included>,
        includers: &BTreeMap<FileId, Vec<(FileId, bool)>>,
    ) {
        static CUDA: LazyLock<Regex> = LazyLock::new(|| Regex::new("(?i-u)cuda|nvcc").expect("the pattern is valid"));
        static TESTS_HIP: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m-u)^\s*#\s*(?:el)?if.*(?:HIP|ROCM|CUDA|NVCC)").expect("the pattern is valid")
        });
        let says = |pattern: &Regex, file| sources.get(file).is_some_and(|file| pattern.is_match(&file.bytes));

        let mut pending = Vec::from_iter(self.only.iter().copied());
        while let Some(file) = pending.pop() {
            for &header in included[&file].iter().flatten() {
                if self.only.contains(&header) {
                    continue;
                }
                if includers[&header].iter().all(|(includer, _)| self.only.contains(includer)) && !says(&CUDA, header) {
                    self.shared.remove(&header);
                    self.only.insert(header);
                    pending.push(header);
                } else if !says(&TESTS_HIP, header) && self.shared.insert(header) {
                    pending.push(header);
                }
            }
        }
    }
}

fn builds_for_nvidia(file: &SourceFile) -> bool {
    let is_legacy =
        |word: &[u8]| str::from_utf8(word).ok().and_then(Intrinsic::named).is_some_and(Intrinsic::is_legacy);
    (ends_in(&file.path, "cu") || ends_in(&file.path, "cuh"))
        && !ends_in(&file.path.with_extension(""), "hip")
        && !Lexer::new(&file.bytes).any(|token| is_legacy(token.text))
}

fn is_hip_itself(file: &SourceFile, scan: &Scan, resolve: impl Fn() -> Included) -> bool {
    let is_of_hip = |line: &IncludeLine| {
        ["hip/", "hipcub/", "rocprim/"].iter().any(|folder| line.spelled.starts_with(folder))
            || line.spelled == "hip_runtime.h"
    };
    // A project with several back ends may have a folder of that name itself.
    let needs_hip =
        |(at, line)| is_of_hip(line) && is_unconditional(file, scan, line) && resolve().get(at) == Some(&None);
    ends_in(&file.path, "hip")
        || ends_in(&file.path.with_extension(""), "hip")
        || scan.includes.iter().enumerate().any(needs_hip)
}

fn is_unconditional(file: &SourceFile, scan: &Scan, line: &IncludeLine) -> bool {
    let mut around = scan.branches.iter().filter(|branch| (branch.directive.end..branch.end).contains(&line.at.start));
    around.all(|branch| is_include_guard(file, scan, branch))
}

/// Whether the arm opens with `#ifndef NAME` or `#if !defined(NAME)`, and defines that name first of all.
fn is_include_guard(file: &SourceFile, scan: &Scan, branch: &Branch) -> bool {
    let test = Lexer::within(&file.bytes, branch.directive.start as usize..branch.directive.end as usize);
    let words = Vec::from_iter(test.filter(|token| !token.is("(") && !token.is(")")).map(|token| token.text));
    let ([b"#", b"ifndef", name] | [b"#", b"if", b"!", b"defined", name]) = words[..] else { return false };
    let first = scan.defines.iter().find(|define| define.at.start > branch.directive.end);
    first.is_some_and(|define| define.name == Key::of(name))
}
