//! Architectures that the toolkit no longer compiles for.
//!
//! Neighbouring entries form a list. The targets take the places of its first dead entries, and the other dead ones
//! go, each with the separator before it. For sm_90, `SMS ?= 30 35 75` becomes `SMS ?= 90 75`.

use std::collections::BTreeSet;
use std::ops::Range;

use bstr::ByteSlice;

use super::script::{Script, Statement, is_named_like_architecture, pattern};
use super::table::{TABLE, is_architecture, is_dead};
use crate::project::build_files::Language;
use crate::rewrite::Edit;
use crate::target::{Arch, ArchName, Toolkit};
use crate::upgrade::repair::{Fix, Refusal, Repair};

const NAMED: &str = r"(?:sm|compute|lto)_\d+[af]?\b";
const ARCH_FLAG: &str = r#"(?:\B-arch|--gpu-architecture|--gpu-name|--cuda-gpu-arch|--offload-arch)[=\s,;"']+"#;
const CODE_FLAG: &str = r#"(?:\B-code|--gpu-code)[=\s,;"'\\\[]+"#;
const ENTRY: &str = r"(?:(?:sm|compute)_\d+[af]?|\d+\.\d[af]?(?:\(\d\.\d\))?|\d+[af]?\b)(?:-real|-virtual|\+PTX)?";
const HARM: &str = "nvcc stops with \"Unsupported gpu architecture\"";

pub struct Architectures {
    pub toolkit: Toolkit,
    /// The lowest first.
    pub targets: Vec<ArchName>,
    /// Variables of any build file that reach an architecture flag, and whose names say so.
    pub shared_variables: BTreeSet<Vec<u8>>,
}

/// Entries that stand side by side.
struct List<'s> {
    statement: &'s Statement,
    entries: Vec<Range<usize>>,
    refusal: Option<Refusal>,
}

/// The variables whose values reach `sm_$(...)` or `-arch=$(...)`, directly or through loops and other variables.
pub fn variables(script: &Script) -> BTreeSet<Vec<u8>> {
    let spliced =
        pattern!(r"(?:(?:sm|compute)_|", ARCH_FLAG, r#")(?:\$+[({]?|\{|["']\s*\+\s*(?:str\()?)([A-Za-z_]\w*)"#);
    let mut found: BTreeSet<_> = spliced.captures_iter(&script.code).map(|it| it[1].to_vec()).collect();
    found.extend(TABLE.architecture_lists.iter().map(|name| name.clone().into_bytes()));
    loop {
        let known = found.len();
        for statement in &script.statements {
            let text = script.text(statement);
            if script.assigned(statement).is_some_and(|name| found.contains(name)) {
                found.extend(script.read_in(text).into_iter().map(<[u8]>::to_vec));
            }
            for inner in pattern!(r"\$\(foreach\s+(\w+)\s*,([^,]*)|\bfor\s+(\w+)\s+in\s+([^;:\]]*)").captures_iter(text)
            {
                let (_, [name, source]) = inner.extract();
                if found.contains(name) {
                    found.extend(script.read_in(source).into_iter().map(<[u8]>::to_vec));
                }
            }
        }
        if found.len() == known {
            return found;
        }
    }
}

/// The architectures in an entry, each with where its digits are.
fn numbers(entry: &[u8]) -> Vec<(Range<usize>, u16)> {
    let mut numbers = Vec::new();
    for found in pattern!(r"\d+(?:\.\d)?[af]?").find_iter(entry) {
        let digits: String = found.as_bytes().chars().filter(char::is_ascii_digit).collect();
        numbers.push((found.range(), digits.parse().unwrap_or(0)));
    }
    numbers
}

impl Architectures {
    pub fn repairs(&self, script: &Script) -> Vec<Repair> {
        let mut variables = variables(script);
        variables.extend(self.shared_variables.iter().cloned());
        let mut lists = Vec::<List>::new();
        let mut repairs = Vec::new();
        let given = script.statements.iter().filter(|statement| !statement.only_mentions);
        let (choices, others): (Vec<_>, Vec<_>) = given.partition(|statement| statement.is_for_one_gpu);
        repairs.extend(self.choice_of_dead_ones(script, &choices, &variables));
        for statement in others {
            let earlier = lists.len().saturating_sub(1);
            add_gencodes(script, statement, &mut lists);
            add_flags(script, statement, &mut lists);
            add_values(script, statement, &variables, &mut lists);
            let listed: Vec<_> = lists[earlier..].iter().flat_map(|list| list.entries.clone()).collect();
            repairs.extend(self.other_mention(script, statement, &listed));
        }
        repairs.extend(lists.iter().filter_map(|list| self.repair(script, list)));
        repairs
    }

    /// Arms that each serve one GPU are right as they are. They block the build only if none serves a live one.
    fn choice_of_dead_ones(
        &self,
        script: &Script,
        arms: &[&Statement],
        variables: &BTreeSet<Vec<u8>>,
    ) -> Option<Repair> {
        let mut named = Vec::new();
        for &statement in arms {
            let mut lists = Vec::new();
            add_values(script, statement, variables, &mut lists);
            let flags = pattern!(NAMED).find_iter(script.text(statement)).map(|it| shifted(statement, it.range()));
            named.extend(lists.into_iter().flat_map(|list| list.entries).chain(flags).map(|at| (statement, at)));
        }
        let dead_of = |at: &Range<usize>| self.dead_in(&script.code[at.clone()]);
        let (statement, first) = named.first().filter(|_| named.iter().all(|(_, at)| !dead_of(at).is_empty()))?;
        let dead: Vec<_> = named.iter().flat_map(|(_, at)| dead_of(at)).collect();
        let refusal =
            Refusal::new("the build has an arm for each of these GPUs, and none for a newer one", self.step());
        Some(script.repair(statement, script.finding(first.clone(), self.message(&dead), HARM), Err(refusal)))
    }

    fn dead_in(&self, text: &[u8]) -> Vec<u16> {
        numbers(text).into_iter().map(|(_, sm)| sm).filter(|&sm| is_dead(sm, self.toolkit)).collect()
    }

    fn message(&self, dead: &[u16]) -> String {
        let names: Vec<_> = BTreeSet::from_iter(dead).into_iter().map(|&sm| Arch(sm).to_string()).collect();
        format!("CUDA {} does not compile for {}", self.toolkit, names.join(", "))
    }

    fn step(&self) -> String {
        let names: Vec<_> = self.targets.iter().map(ArchName::to_string).collect();
        format!("make the build ask for {}", names.join(" and "))
    }

    /// The first dead architecture of a statement that is in no list.
    fn other_mention(&self, script: &Script, statement: &Statement, listed: &[Range<usize>]) -> Option<Repair> {
        let text = script.text(statement);
        let is_a_list =
            TABLE.architecture_lists.iter().any(|name| text.contains_str(name)) || text.contains_str("arch_flags");
        for found in
            pattern!(r#"[\s=,;"'(](?:((?:sm|compute)_\d+)|([A-Z][a-z]+))(?:[\s,;"')+]|\z)"#).captures_iter(text)
        {
            let (word, dead) = match (found.get(1), found.get(2)) {
                (Some(word), _) => (word, self.dead_in(word.as_bytes())),
                (_, Some(word)) if is_a_list => {
                    let newest = TABLE.generations.get(&*word.as_bytes().to_str_lossy());
                    (word, newest.copied().filter(|&sm| is_dead(sm, self.toolkit)).into_iter().collect())
                }
                _ => continue,
            };
            let at = statement.at.start + word.start()..statement.at.start + word.end();
            if !dead.is_empty() && !listed.iter().any(|entry| entry.contains(&at.start)) {
                let refusal = Refusal::new("it is not plain how this reaches nvcc", self.step());
                return Some(script.repair(statement, script.finding(at, self.message(&dead), HARM), Err(refusal)));
            }
        }
        None
    }

    fn repair(&self, script: &Script, list: &List) -> Option<Repair> {
        let dead_of = |entry: &Range<usize>| self.dead_in(&script.code[entry.clone()]);
        let first = list.entries.iter().find(|entry| !dead_of(entry).is_empty())?;
        let dead: Vec<_> = list.entries.iter().flat_map(dead_of).collect();
        let outcome = match &list.refusal {
            Some(refusal) => Err(Refusal::new(refusal.reason.clone(), self.step())),
            None if dead.iter().any(|&sm| self.targets.iter().all(|target| target.arch.0 < sm)) => {
                Err(Refusal::new("it is newer than every target", "give the GPU's new name with `--arch`"))
            }
            None => {
                let names: Vec<_> = self.targets.iter().map(ArchName::to_string).collect();
                let reason =
                    format!("Builds for {} in place of the dead architectures; `--arch` chooses.", names.join(" and "));
                Ok(Fix::new(self.edits(script, list), reason))
            }
        };
        Some(script.repair(list.statement, script.finding(first.clone(), self.message(&dead), HARM), outcome))
    }

    /// The entry for another architecture. One that also names a live GPU keeps that.
    fn retargeted(&self, script: &Script, list: &List, entry: &[u8], target: ArchName) -> Vec<u8> {
        let code = pattern!(CODE_FLAG, "(", NAMED, ")").captures(script.text(list.statement));
        let partner = code.filter(|_| list.entries.len() == 1).map(|found| found[1].to_vec()).unwrap_or_default();
        let mut live = [entry, &partner].into_iter().flat_map(numbers).filter(|(_, sm)| !is_dead(*sm, self.toolkit));
        let name = live.next().map_or(target.to_string().replace("sm_", ""), |(_, sm)| sm.to_string());
        let mut text = pattern!(r"\(\d\.\d\)").replace(entry, b"").into_owned();
        for (at, sm) in numbers(&text).into_iter().rev() {
            let mut new = name.clone();
            if text[at.clone()].contains(&b'.') {
                new.insert(name.trim_end_matches(['a', 'f']).len() - 1, '.');
            }
            if is_dead(sm, self.toolkit) {
                text.splice(at, new.bytes());
            }
        }
        text
    }

    fn edits(&self, script: &Script, list: &List) -> Vec<Edit> {
        let (entries, text) = (&list.entries, |at: &Range<usize>| &script.bytes[at.clone()]);
        let is_gencode = text(&entries[0]).contains_str("arch=") && script.language != Language::Python;
        let separator = match &entries[..] {
            [one, two, ..] if own_line(script, two).is_none() => Some(text(&(one.end..two.start))),
            [first, ..] if is_gencode => Some(if text(first).contains(&b';') { &b";"[..] } else { b" " }),
            _ => None,
        };
        let targets = if separator.is_some() { &self.targets[..] } else { &self.targets[..1] };
        let separator = separator.unwrap_or_default();
        let meaning = |entry: &[u8]| pattern!(r#"[\s\\"'=]"#).replace_all(entry, b"").into_owned();
        let mut present: BTreeSet<_> = entries.iter().map(|entry| meaning(text(entry))).collect();
        let (mut edits, mut has_kept) = (Vec::new(), false);
        for (index, entry) in entries.iter().enumerate() {
            if self.dead_in(text(entry)).is_empty() {
                has_kept = true;
                continue;
            }
            let mut new: Vec<_> = targets.iter().map(|&it| self.retargeted(script, list, text(entry), it)).collect();
            new.retain(|entry| present.insert(meaning(entry)));
            let is_on_its_line = |other: &&Range<usize>| own_line(script, other).is_none();
            let replaced = match (own_line(script, entry), entries.get(index + 1).filter(is_on_its_line)) {
                _ if !new.is_empty() => entry.clone(),
                (Some(line), _) => line,
                (None, _) if has_kept => entries[index - 1].end..entry.end,
                (None, Some(next)) => entry.start..next.start,
                (None, None) => entry.clone(),
            };
            edits.push(script.replace(replaced, new.join(separator)));
            has_kept |= !new.is_empty();
        }
        edits
    }
}

fn shifted(statement: &Statement, range: Range<usize>) -> Range<usize> {
    statement.at.start + range.start..statement.at.start + range.end
}

/// Whether deleting this text between two entries loses nothing: it is a separator, with quotes in pairs.
fn is_separator(gap: &[u8]) -> bool {
    let is_paired = |quote: u8| gap.iter().filter(|&&byte| byte == quote).count() % 2 == 0;
    pattern!(r#"\A[\s\\,;"']+\z"#).is_match(gap) && is_paired(b'"') && is_paired(b'\'')
}

/// The line of an entry, with its end, if it does nothing but add that entry to a variable.
fn own_line(script: &Script, entry: &Range<usize>) -> Option<Range<usize>> {
    let start = script.code[..entry.start].rfind_byte(b'\n').map_or(0, |at| at + 1);
    let rest = pattern!(r#"\A["')\]]*[ \t]*(?:\r?\n|\z)"#).find(&script.code[entry.end..])?;
    let adds = pattern!(r#"\A\s*(?:\w+\s*\+=\s*\[?|(?i:(?:list|string)\s*\(\s*append)\s+\w+\s+)["' ]*\z"#);
    let is_statement = script.statements.iter().any(|statement| statement.at.start == start);
    (is_statement && adds.is_match(&script.code[start..entry.start])).then(|| start..entry.end + rest.end())
}

/// `-gencode arch=compute_35,code=sm_35`. A list of them may run over statements that each add one to a variable.
fn add_gencodes<'s>(script: &Script, statement: &'s Statement, lists: &mut Vec<List<'s>>) {
    let gencode = pattern!(
        r#"(?:(?:-gencode|--generate-code)[=\s,;"'\\]+)?\barch=compute_\d+[af]?\s*,\s*code=(?:"#,
        NAMED,
        r#"|\\*["']\[?"#,
        NAMED,
        "(?:,",
        NAMED,
        r#")*\]?\\*["']|\\?\["#,
        NAMED,
        "(?:,",
        NAMED,
        r")*\\?\])"
    );
    for found in gencode.find_iter(script.text(statement)) {
        let mut entry = shifted(statement, found.range());
        // In `-gencode "arch=..."` the closing quote belongs to the entry.
        for quote in [b'"', b'\''] {
            let is_open = found.as_bytes().iter().filter(|&&byte| byte == quote).count() % 2 == 1;
            entry.end += usize::from(is_open && script.code.get(entry.end) == Some(&quote));
        }
        let continues = |list: &List| {
            let last = &list.entries[list.entries.len() - 1];
            let Some(gap) = script.bytes.get(last.end..entry.start) else { return false };
            let is_alike = [last, &entry].iter().all(|it| script.code[it.start] == b'-')
                && script.code[last.clone()].contains_str("arch=");
            let is_next_line = script.assigned(list.statement) == script.assigned(statement)
                && own_line(script, &entry).is_some_and(|line| {
                    script.code.get(last.end..line.start).is_some_and(|it| pattern!(r#"\A["')\]]*\s*\z"#).is_match(it))
                });
            is_alike && (is_next_line || last.start >= statement.at.start && is_separator(gap))
        };
        match lists.last_mut() {
            Some(list) if continues(list) => list.entries.push(entry),
            _ => lists.push(List { statement, entries: vec![entry], refusal: None }),
        }
    }
}

/// `-arch=sm_35` and `-code=sm_35,compute_35`.
fn add_flags<'s>(script: &Script, statement: &'s Statement, lists: &mut Vec<List<'s>>) {
    let text = script.text(statement);
    for found in pattern!(ARCH_FLAG, "(", NAMED, ")|", CODE_FLAG, "(", NAMED, "(?:,", NAMED, ")*)").captures_iter(text)
    {
        let value = found.get(1).or(found.get(2)).expect("one of the two matched");
        let entries = pattern!(NAMED).find_iter(value.as_bytes());
        let entries = entries.map(|it| shifted(statement, value.start() + it.start()..value.start() + it.end()));
        lists.push(List { statement, entries: entries.collect(), refusal: None });
    }
}

/// `SMS ?= 30 35`, `set(CMAKE_CUDA_ARCHITECTURES 35 60)` and `for sm in 30 35`.
fn add_values<'s>(script: &Script, statement: &'s Statement, variables: &BTreeSet<Vec<u8>>, lists: &mut Vec<List<'s>>) {
    const ENTRIES: [&str; 5] = [r#"[\s\\"'\[(]*("#, ENTRY, r#"(?:[\s\\,;"']+"#, ENTRY, ")*)"];
    let setting = match script.language {
        Language::CMake => {
            pattern!(r"(?:\bENV\{|-D|\b)([A-Za-z_]\w*)\}?(?:\s+IN\s+ITEMS\s|\s|(?::STRING)?=)", &ENTRIES.concat())
        }
        _ => pattern!(r#"(?:-D|\b)([A-Za-z_]\w*)["'\]]*\s*(?:(?::STRING|[:?+]*)=|:-|,|\sin\s)"#, &ENTRIES.concat()),
    };
    let text = script.text(statement);
    for found in setting.captures_iter(text) {
        let (name, value) = (&found[1], found.get(2).expect("the group is not optional"));
        let ranges =
            pattern!(ENTRY).find_iter(value.as_bytes()).map(|it| value.start() + it.start()..value.start() + it.end());
        let entries: Vec<_> = ranges.map(|range| shifted(statement, range)).collect();
        let is_listed = |entry: &Range<usize>| {
            lists.iter().rev().take(64).flat_map(|it| &it.entries).any(|it| it.contains(&entry.start))
        };
        let are_architectures =
            entries.iter().flat_map(|it| numbers(&script.code[it.clone()])).all(|(_, sm)| is_architecture(sm));
        let ends_cleanly =
            text.get(value.end()).is_none_or(|next| !next.is_ascii_alphanumeric() && !b"._".contains(next));
        let flows = variables.contains(name);
        if !are_architectures || !ends_cleanly || is_listed(&entries[0]) || !flows && !is_named_like_architecture(name)
        {
            continue;
        }
        let gaps_are_plain = entries.windows(2).all(|pair| is_separator(&script.bytes[pair[0].end..pair[1].start]));
        let is_compared = |other: &Statement| {
            let test = script.text(other);
            let mut tested = pattern!(r"\b", ENTRY).find_iter(test).flat_map(|it| numbers(it.as_bytes()));
            let is_read =
                script.read_in(test).contains(name) || script.language == Language::CMake && test.contains_str(name);
            other.only_mentions
                && is_read
                && pattern!(r"(?i)\A\s*(?:el(?:se)?\s*)?if").is_match(test)
                && (tested.any(|(_, sm)| is_architecture(sm)) || pattern!(r"LESS|GREATER|\s-[lg][te]\s").is_match(test))
        };
        let reason = match () {
            _ if !flows => Some("it is not plain how this reaches nvcc"),
            _ if !gaps_are_plain => Some("comments or quotes stand between the entries"),
            _ if script.statements.iter().any(is_compared) => Some("the build also branches on this value"),
            _ => None,
        };
        lists.push(List { statement, entries, refusal: reason.map(|reason| Refusal::new(reason, "")) });
    }
}
