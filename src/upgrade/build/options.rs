//! C++ dialects and other options that the toolkit refuses.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use bstr::ByteSlice;

use super::script::{Script, Statement, pattern};
use super::table::{Flag, TABLE};
use crate::project::build_files::{DIALECT, Language, year};
use crate::target::Toolkit;
use crate::upgrade::repair::{Fix, Refusal, Repair};
use crate::upgrade::tree::Tree;

/// The statements whose text may reach nvcc: they name it or CUDA, or set a variable that such a one reads.
pub fn for_nvcc<'s>(script: &'s Script) -> Vec<&'s Statement> {
    let mut read = BTreeSet::<&[u8]>::new();
    // CMake hands the C++ dialect on to nvcc, unless CUDA has its own.
    if script.language == Language::CMake && !script.code.contains_str("CUDA_STANDARD") {
        read.extend([&b"CMAKE_CXX_STANDARD"[..], b"CMAKE_CXX_FLAGS"]);
    }
    let naming = script.statements.iter().filter(|it| pattern!(r"=\s*\S*\bnvcc\b").is_match(script.text(it)));
    let compilers: BTreeSet<_> = naming.filter_map(|statement| script.assigned(statement)).collect();
    let names_nvcc = |statement: &Statement| {
        let text = script.text(statement);
        let is_for_host =
            pattern!(r"\A\s*@?(?:\$[({](?:CXX|CC)[)}]|g\+\+|gcc|clang\+\+)|\A\s*(?:CXX|C|CPP)FLAGS\b").is_match(text);
        pattern!(r"(?i)nvcc|cuda|\.cu\b").is_match(text) && !is_for_host
            || !compilers.is_disjoint(&script.read_in(text))
    };
    let (mut reaching, mut others): (Vec<_>, Vec<_>) = script.statements.iter().partition(|it| names_nvcc(it));
    let mut followed = 0;
    loop {
        read.extend(reaching[followed..].iter().flat_map(|statement| script.read_in(script.text(statement))));
        followed = reaching.len();
        reaching.extend(others.extract_if(.., |it| script.assigned(it).is_some_and(|name| read.contains(name))));
        if reaching.len() == followed {
            reaching.retain(|statement| !statement.only_mentions);
            return reaching;
        }
    }
}

/// A header that needs C++17 and that the units under a folder include. A folder with no unit serves the whole tree.
fn header_needing_cxx17<'a>(tree: &Tree<'a>, folder: &Path) -> Option<&'a str> {
    let project = tree.project;
    let is_unit = |path: &Path| path.extension().is_some_and(|ending| ending == "cu");
    let mut units: Vec<_> = project.sources.iter().filter(|(_, it)| is_unit(&it.path)).map(|(id, _)| id).collect();
    if units.iter().any(|&unit| project.path(unit).starts_with(folder)) {
        units.retain(|&unit| project.path(unit).starts_with(folder));
    }
    let needs_it = |header: &&str| TABLE.cxx17.headers.iter().any(|start| header.starts_with(start));
    tree.outside_headers(project.closure_of(units)).into_iter().find(needs_it)
}

pub fn dialects(tree: &Tree, script: &Script, statements: &[&Statement], toolkit: Toolkit) -> Vec<Repair> {
    let mut old = Vec::new();
    for &statement in statements {
        for found in pattern!(DIALECT).captures_iter(script.text(statement)) {
            let value = found.get(1).expect("the group is not optional");
            if year(value.as_bytes()) < 17 {
                old.push((statement, statement.at.start + value.start()..statement.at.start + value.end()));
            }
        }
    }
    let is_waived = script.code.contains_str("IGNORE_DEPRECATED_CPP_DIALECT");
    if old.is_empty() || toolkit < TABLE.cxx17.toolkit || is_waived {
        return Vec::new();
    }
    let folder = tree.project.path(script.id).parent().unwrap_or(Path::new("/"));
    let Some(header) = header_needing_cxx17(tree, folder) else { return Vec::new() };
    let mut repairs = Vec::new();
    for (statement, at) in old {
        let message = format!("with CUDA {toolkit}, `{header}` needs C++17, and the build asks for an older dialect");
        let fix = Fix::new(vec![script.replace(at.clone(), "17")], format!("Asks for C++17, which `{header}` needs."));
        repairs.push(script.repair(statement, script.finding(at, message, "the header stops with an error"), Ok(fix)));
    }
    repairs
}

pub fn flags(script: &Script, for_nvcc: &[&Statement], toolkit: Toolkit) -> Vec<Repair> {
    let mut repairs = Vec::new();
    for flag in TABLE.flags.iter().filter(|flag| flag.removed <= toolkit) {
        for statement in script.statements.iter().filter(|statement| !statement.only_mentions) {
            // Such a flag is mostly one arm of a choice by the machine, so only nvcc's own line counts.
            let is_given = || for_nvcc.iter().any(|it| it.at == statement.at) && script.assigned(statement).is_none();
            for at in places_of(script, statement, &flag.word).filter(|_| !flag.for_nvcc || is_given()) {
                let outcome = mend(script, statement, flag, &at);
                let finding = script.finding(at, format!("CUDA {toolkit} has no `{}`", flag.word), &flag.instead);
                repairs.push(script.repair(statement, finding, outcome));
            }
        }
    }
    repairs
}

/// Where a statement has some text as whole words.
fn places_of(script: &Script, statement: &Statement, text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_in_word = |at: usize| script.code.get(at).is_some_and(|&it| it.is_ascii_alphanumeric() || it == b'_');
    let starts = script.text(statement).find_iter(text).map(|start| statement.at.start + start);
    starts
        .map(|start| start..start + text.len())
        .filter(move |at| !is_in_word(at.start.wrapping_sub(1)) && !is_in_word(at.end))
}

fn mend(script: &Script, statement: &Statement, flag: &Flag, at: &Range<usize>) -> Result<Fix, Refusal> {
    if let Some(new) = &flag.becomes {
        return Ok(Fix::new(
            vec![script.replace(at.clone(), new.as_str())],
            format!("Writes `{new}` for `{}`.", flag.word),
        ));
    }
    match with_ptxas_option(script, statement, at).filter(|_| flag.for_ptxas) {
        Some(option) => Ok(Fix::new(vec![script.replace(option, "")], format!("Drops `{}`.", flag.word))),
        None => Err(Refusal::new("nothing newer does exactly the same", &flag.instead)),
    }
}

/// The text that goes with a word after `-Xptxas`: a separator of its list, or the whole option if it is alone there.
fn with_ptxas_option(script: &Script, statement: &Statement, word: &Range<usize>) -> Option<Range<usize>> {
    let options = pattern!(r#"[ \t](?:-Xptxas|--ptxas-options)[= ](?:"([-\w=, ]+)"|([-\w=,]+))"#);
    let offset = statement.at.start;
    for option in options.captures_iter(script.text(statement)) {
        let (whole, list) = (option.get(0)?, option.get(1).or(option.get(2))?);
        let (start, end) = (offset + list.start(), offset + list.end());
        match (word.start == start, word.end == end) {
            _ if word.start < start || end < word.end => {}
            (true, true) => return Some(offset + whole.start()..offset + whole.end()),
            (true, false) => return Some(word.start..word.end + 1),
            (false, _) => return Some(word.start - 1..word.end),
        }
    }
    None
}
